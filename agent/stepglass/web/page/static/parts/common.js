// Requests to the server, the browser's storage, and the controls that every part uses.
const $ = (selector, root = document) => root.querySelector(selector);
const NO_SERVER = "The server is not answering.";

function refusal(status, body) {
  let detail = body.length < 500 && status < 500 && !body.startsWith("<") ? body : "";
  try {
    detail = JSON.parse(body).detail;
  } catch {}
  const words = detail && typeof detail === "string" ? detail : `The server answered ${status}.`;
  return Object.assign(new Error(words), { status, final: status < 500 });
}

async function request(path, options) {
  const response = await fetch(`stepglass/${path}`, options).catch(() => Promise.reject(new Error(NO_SERVER)));
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

async function call(method, path, body, headers) {
  const json = body && { body: JSON.stringify(body), headers: { "content-type": "application/json", ...headers } };
  return (await request(path, { method, ...json })).json();
}

const get = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
const startRun = async (path, body) => call("POST", path, body, await zeroGpuHeaders());

// In its frame, a Space gets the visitor's ZeroGPU token from the page around it. Gradio sets the flag.
function zeroGpuHeaders() {
  if (!window.supports_zerogpu_headers) return {};
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, 3000, {});
    parent.postMessage("zerogpu-headers", "https://huggingface.co", [port2]);
  });
}

// Gives only the answer to the last call, so that a slow one never draws over a newer one.
function latestOnly() {
  let last;
  return async (answer, draw, fail = () => {}) => {
    last = answer;
    try {
      const value = await answer;
      if (last === answer) draw(value);
    } catch (error) {
      if (last === answer) fail(error);
    }
  };
}

// Marks the control as waiting, ignores a second press, and puts a refusal in `alert`.
async function waiting(control, alert, work) {
  if (control.ariaBusy === "true") return;
  [control.ariaBusy, alert.textContent] = ["true", ""];
  try {
    await work();
  } catch (error) {
    alert.textContent = error.message;
  }
  control.ariaBusy = null;
}

function onSubmit(form, alert, work) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    waiting($("button:not([type=button])", form), alert, work);
  });
}

function stored(storage, name) {
  try {
    return JSON.parse(storage.getItem(`stepglass.${name}`));
  } catch {
    return null;
  }
}

function store(storage, name, value) {
  try {
    storage.setItem(`stepglass.${name}`, JSON.stringify(value));
  } catch {} // it is full, and the page works without it
}

function iconButton(icon, label, onclick) {
  const innerHTML = `<svg><use href="#icon-${icon}"/></svg>`;
  return make("button", { className: "icon", type: "button", ariaLabel: label, title: label, onclick, innerHTML });
}

// Leaves the options alone if they are the same, since the list may be open. One is [value, label].
function setOptions(select, options, value) {
  const now = [...select.options].map((one) => [one.value, one.textContent]);
  if (JSON.stringify(now) !== JSON.stringify(options)) select.replaceChildren(...options.map(([id, label]) => new Option(label, id)));
  if (select.value !== value) select.value = value;
}

const modelOptions = (models, any) => [...models.map((id) => [id, id]), ...(any ? [["", "Another model…"]] : [])];
const count = (number) => number.toLocaleString("en");
const randomToken = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
// An Enter that confirms an input method's choice is not ours. Safari marks it only by key code 229.
const isEnter = (event) => event.key === "Enter" && !event.isComposing && event.keyCode !== 229;
