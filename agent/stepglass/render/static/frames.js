// Shows HTML and Plotly charts, each in a frame with an origin of its own and no network.
const FRAME_POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; " +
  "img-src data: blob:; media-src data:; font-src data:; worker-src blob:; form-action 'none'; base-uri 'none'";
// Jupyter's look for tables, which libraries rely on.
const FRAME_STYLE = `html { color: #18181b; background: #fff; font: 14px/1.45 system-ui, sans-serif } body { margin: 8px }
  table { border: 0; border-collapse: collapse; font-size: 13px; margin-bottom: 8px } img { max-width: 100% }
  th, td { padding: 4px 8px; border: 0; text-align: right } thead { border-bottom: 1px solid #999 }
  :where(tbody tr:nth-child(odd)) { background: #f5f5f5 } * { print-color-adjust: exact }`;
const PLOTLY_TAG = /<script[^<>]*src=["']https:\/\/cdn\.plot\.ly\/[^<>]*><\/script>/g;
const script = (source) => `<script>${source}<\/script>`;
const standalone = () => "standalone" in document.body.dataset;

const fetchText = async (url) => {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
  return response.text();
};
let plotlySource;
const plotly = async () =>
  script(plotlySource ??= document.getElementById("plotly")?.textContent ?? (await fetchText("stepglass/plotly.js")));

// These two run inside the frame.
function reportHeight() {
  const root = document.documentElement;
  const report = () => parent.postMessage({ height: root.offsetHeight + innerHeight - root.clientHeight }, "*");
  new ResizeObserver(report).observe(root);
  addEventListener("load", report);
}

function drawChart({ data, layout = {}, frames, config }) {
  const chart = document.body.appendChild(document.createElement("div"));
  const buttons = { displaylogo: false, modeBarButtonsToRemove: ["toImage", "sendDataToCloud", "sendChartToCloud"] };
  Plotly.newPlot(chart, { data, layout: { height: 420, ...layout }, frames, config: { ...config, ...buttons, responsive: true } });
}

async function frameSource(kind, content) {
  const library = kind === "plotly" || content.search(PLOTLY_TAG) >= 0 ? await plotly() : "";
  const body = kind === "plotly"
    ? `<body>${library}${script(`(${drawChart})(${JSON.stringify(JSON.parse(content)).replaceAll("<", "\\u003c")})`)}`
    : content.replace(PLOTLY_TAG, () => library);
  return `<!doctype html><meta http-equiv="Content-Security-Policy" content="${FRAME_POLICY}">` +
    `<style>${FRAME_STYLE}</style>${script(`(${reportHeight})()`)}${body}`;
}

class Frame extends HTMLElement {
  // In the page, only once it is near the view: each chart reads all of Plotly's script.
  connectedCallback() {
    const near = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      near.disconnect();
      this.load().catch((error) => this.append(`\nThis could not be shown. ${error.message}`));
    }, { rootMargin: standalone() ? "10000000px" : "600px" });
    near.observe(this);
  }

  async load() {
    const frame = document.createElement("iframe");
    frame.sandbox = "allow-scripts";
    frame.title = this.title;
    frame.srcdoc = await frameSource(this.getAttribute("kind"), await fetchText(this.getAttribute("src")));
    this.removeAttribute("title");
    this.replaceChildren(frame);
  }
}

if (!customElements.get("sg-frame")) customElements.define("sg-frame", Frame);
addEventListener("message", ({ source, data }) => {
  const frame = [...document.querySelectorAll("sg-frame iframe")].find((one) => one.contentWindow === source);
  if (frame && Number.isFinite(data?.height)) frame.style.height = `${Math.min(data.height, standalone() ? 20000 : 900)}px`;
});
