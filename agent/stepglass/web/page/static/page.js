// Follows the open conversation and answers the timeline's buttons. Gradio gives `element` and `trigger`.
const steps = make("div", { className: "sg sg-steps" });
const trouble = make("div", { className: "sg-trouble", role: "alert" });
const scroller = make("div", { className: "sg-scroller", tabIndex: 0 }, steps, trouble);
const chips = {
  loading: make("span", { className: "sg-chip loading" }),
  activeAgent: make("span", { className: "sg-chip active-agent" }),
  spent: make("span", { className: "sg-chip", id: "spent" }),
};
const byAgent = make("div", { className: "sg-agents" });
const view = new TimelineView(steps, learn);
const bench = new BenchView(fetchJson);
const page = document.body.classList;
let id = null, seq = 0, following = null, activeAgent = "", atEnd = true, acting = false, unsent = null;
element.append(scroller);
bench.root.append(byAgent);

async function ask(path, options) {
  const response = await fetch(`stepglass/${path}`, options);
  if (response.ok) return response;
  const detail = (await response.json().catch(() => ({}))).detail;
  const error = new Error(typeof detail === "string" ? detail : `The server answered ${response.status}.`);
  throw Object.assign(error, { final: response.status < 500 });
}

async function fetchJson(path, options) {
  return (await ask(path, options)).json();
}

function show(wanted) {
  if (wanted !== id) {
    const first = id === null;
    following?.abort();
    [id, seq, activeAgent] = [wanted, 0, ""];
    view.clear();
    bench.open(id);
    learn("spent", { total: "", agents: {} });
    page.remove("sg-running");
    page.toggle("sg-open", false);
    const address = new URL(location);
    id ? address.searchParams.set("c", id) : address.searchParams.delete("c");
    if (address.href !== location.href) history[first ? "replaceState" : "pushState"](null, "", address);
    sessionStorage.stepglass = id;
    atEnd = true;
    trouble.textContent = "";
    if (innerWidth < 768) document.querySelector("#history.open .toggle-button")?.click();
  }
  if (page.contains("sg-running")) return;
  drawActiveAgent();
  follow();
}

// The connection is held only during a run and while the tab is in view: a browser allows six a host.
async function follow() {
  following?.abort();
  const { signal } = (following = new AbortController());
  let running = Boolean(id);
  while (running && !signal.aborted) {
    try {
      const response = await ask(`${id}/events?after=${seq}`, { signal });
      let first = true;
      for await (const update of updates(response)) {
        if (signal.aborted) return;
        if (first) view.dropDrafts();
        first = false;
        if (trouble.lost) Object.assign(trouble, { textContent: "", lost: false });
        ({ seq, running } = update);
        view.apply(update.patches);
        if (running !== page.contains("sg-running")) trouble.textContent = "";
        page.toggle("sg-running", running);
        page.toggle("sg-open", seq > 0);
        if (!running) bench.filesMayHaveChanged(), bench.refreshPreviews();
      }
    } catch (error) {
      if (signal.aborted) return;
      trouble.textContent = error.final ? error.message : "The connection to the server is lost. Trying again…";
      trouble.lost = true;
      if (error.final) return page.remove("sg-running");
    }
    if (running) await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

async function* updates(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = read.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) if (line) yield JSON.parse(line.slice("data: ".length));
  }
}

function learn(fact, value) {
  if (fact === "active_agent") (activeAgent = value), drawActiveAgent();
  if (fact === "variables") bench.draw("variable", value), bench.filesMayHaveChanged();
  if (fact !== "spent") return;
  chips.spent.textContent = `Tokens: ${value.total || 0}`;
  const rows = Object.entries(value.agents).map(([agent, total]) => make("div", {}, make("b", {}, agent), total));
  byAgent.replaceChildren(...(rows.length > 1 ? [make("h3", {}, "Tokens by agent"), ...rows] : []));
}

function drawActiveAgent() {
  const root = document.querySelector("#header [data-root]")?.dataset.root;
  const back = make("button", { onclick: () => act({ do: "root" }) }, `Back to ${root}`);
  chips.activeAgent.replaceChildren(...(activeAgent && root && activeAgent !== root ? [`${activeAgent} has the floor`, back] : []));
}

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

async function act(action) {
  if (acting && action.do !== "stop") return; // a double click would start two runs
  [acting, atEnd] = [true, atEnd || action.do !== "stop"];
  try {
    trouble.textContent = "";
    const startsRun = action.do === "continue" || action.do === "edit";
    const headers = { "content-type": "application/json", ...(startsRun && (await zeroGpuHeaders())) };
    const next = await fetchJson(`${id}/act`, { method: "POST", headers, body: JSON.stringify(action) });
    steps.querySelector(".sg-editor:focus-within")?.remove();
    if (next !== id) trigger("select", { id: next });
    else if (!page.contains("sg-running")) show(id);
  } catch (error) {
    trouble.textContent = error.message;
  }
  acting = false;
}

// Gives the message to send, and what stays in the box.
function take(said) {
  const nothing = { text: "", files: [] };
  if (unsent || page.contains("sg-running")) {
    trouble.textContent = "The agent is still working. Wait for it, or press Stop.";
    return [nothing, said];
  }
  [unsent, atEnd, trouble.textContent] = [said, true, ""];
  // Gradio reports no failure where the server is gone or the login has lapsed.
  const lost = () => unsent === said && ((trouble.textContent = "The message was not sent."), trigger("undo"));
  ask("loading").then(() => setTimeout(lost, 30_000), lost);
  return [said, nothing];
}

function giveBack(typed) {
  const parts = [unsent, typed].filter(Boolean);
  unsent = null;
  trouble.textContent = "The message was not sent.";
  ask("loading").catch((error) => (trouble.textContent += ` ${error.final ? error.message : "The server is not answering."}`));
  return { text: parts.map((part) => part.text).filter(Boolean).join("\n"), files: parts.flatMap((part) => part.files) };
}

function edit(action, step) {
  const source = view.slots.get(`${step}.source`);
  if (source.querySelector("textarea")) return;
  const value = source.querySelector("code").textContent;
  const rows = value.split("\n").length + 1;
  const area = make("textarea", { value, rows, spellcheck: false, ariaLabel: "Code" });
  const onclick = () => act({ do: action, step, code: area.value });
  const run = make("button", { className: "primary", onclick }, action === "edit" ? "Run as a new branch" : "Run edited");
  const editor = make("div", { className: "sg-editor" }, area, run, make("button", { onclick: () => editor.remove() }, "Cancel"));
  source.append(editor);
  area.focus();
}

steps.addEventListener("click", (event) => {
  const { do: action, step } = event.target.closest("[data-do]")?.dataset ?? {};
  if (action === "edit" || action === "amend") edit(action, Number(step));
  else if (action && action !== "copy") act({ do: action, step: Number(step) });
  // What the reader opens or closes should stay under the pointer.
  if (event.target.closest("summary") || action === "edit") atEnd = false;
});

let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const nearEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 4;
  if (nearEnd || scroller.scrollTop < lastTop) atEnd = nearEnd;
  lastTop = scroller.scrollTop;
}, { passive: true });
scroller.addEventListener("wheel", (event) => event.deltaY < 0 && scroller.scrollTop && (atEnd = false), { passive: true });
const keepAtEnd = new ResizeObserver(() => {
  if (!atEnd) return;
  // An answer that is taller than the view is read from its start.
  const last = steps.lastElementChild;
  scroller.scrollTop = last?.matches(".sg-answer") ? last.offsetTop - 10 : scroller.scrollHeight;
  lastTop = scroller.scrollTop;
});
for (const node of [scroller, steps, trouble]) keepAtEnd.observe(node);

// An Enter that confirms an input method's choice must not send. Safari marks it only by key code 229.
for (const type of ["keydown", "keypress"])
  document.addEventListener(type, (event) => {
    if (event.key === "Enter" && (event.isComposing || event.keyCode === 229)) event.stopPropagation();
  }, true);

// Cells copied from a spreadsheet come as text and as a picture of it. Gradio would take the picture.
document.addEventListener("paste", (event) => {
  const { types } = event.clipboardData;
  if (types.includes("text/plain") && types.includes("text/html")) event.stopPropagation();
}, true);

// Gradio reloads the page after a lost connection, which must not cost what was typed or not yet sent.
addEventListener("pagehide", () => {
  const typed = document.querySelector("#message textarea")?.value;
  sessionStorage.stepglassDraft = [unsent?.text, typed].filter(Boolean).join("\n");
});

function nameFiles({ files }) {
  requestAnimationFrame(() => document.querySelectorAll("#message .thumbnail-wrapper").forEach((node, index) => {
    if (files[index]) node.dataset.name = files[index].orig_name;
  }));
}

document.addEventListener("visibilitychange", () => (document.hidden ? following?.abort() : follow()));

// Another window may have changed this conversation meanwhile.
addEventListener("focus", () => id && trigger("select", { id }));
addEventListener("popstate", () => trigger("select", { id: new URLSearchParams(location.search).get("c") ?? "" }));

async function watchLoading(rounds = 0) {
  chips.loading.textContent = await fetchJson("loading").catch(() => "");
  if (chips.loading.textContent || rounds < 2) setTimeout(watchLoading, 1000, rounds + 1);
}

// Gradio mounts its components in no fixed order.
function whenMounted(selector, use) {
  const node = document.querySelector(selector);
  node ? use(node) : setTimeout(whenMounted, 30, selector, use);
}

window.stepglass = { show, act, take, giveBack, nameFiles, sent: () => void (unsent = null) };
whenMounted("#facts", (node) => node.append(...Object.values(chips)));
whenMounted("#bench", (node) => node.append(bench.root));
whenMounted("#header", (node) => {
  new MutationObserver(drawActiveAgent).observe(node, { childList: true, subtree: true, attributes: true });
  drawActiveAgent();
});
for (const [sidebar, label, width] of [["#history", "Conversations", 1000], ["#workbench", "Workbench", 1250]])
  whenMounted(`${sidebar} .toggle-button`, (toggle) => {
    toggle.ariaLabel = toggle.title = label;
    if (innerWidth >= width) toggle.click();
  });
watchLoading();
if (window.stepglassFirst !== undefined) show(window.stepglassFirst ?? "");
