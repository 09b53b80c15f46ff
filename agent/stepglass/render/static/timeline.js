// Applies the patches of timeline.py. Nothing already drawn is drawn again, so what the reader
// opened, closed, selected or scrolled to stays put.
class TimelineView {
  constructor(root, onFact = () => {}) {
    this.root = root;
    this.onFact = onFact;
    this.clear();
    root.addEventListener("click", (event) => {
      const button = event.target.closest("[data-do=copy]");
      if (button) copyText(button, button.dataset.text ?? button.closest(".sg-code").querySelector("code").textContent);
    });
  }

  clear() {
    this.root.replaceChildren();
    this.slots = new Map([["", this.root]]);
    this.unplaced = []; // patches for slots that come with earlier steps
  }

  apply(patches) {
    const live = patches.length < 200;
    const logs = () => patches.map(([, slot]) => live && this.slots.get(slot)?.parentElement).filter((node) => node && node.matches(".sg-log"));
    // A log follows its end unless the reader has left it. Measuring between changes would lay the page out each time.
    const left = new Set(logs().filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight >= 8));
    for (const [operation, slot, argument] of patches) {
      const node = this.slots.get(slot);
      if (operation === "fact") this.onFact(slot, argument);
      else if (node) this[operation](node, argument, slot);
      else this.unplaced.push([operation, slot, argument]);
    }
    for (const log of logs()) if (!left.has(log)) log.scrollTop = log.scrollHeight;
  }

  // Draws what came before everything that is here.
  prepend(patches) {
    const [holder, later] = [document.createElement("div"), this.unplaced];
    this.unplaced = [];
    this.slots.set("", holder);
    this.apply(patches);
    this.slots.set("", this.root);
    this.apply(later);
    for (const node of holder.children) node.classList.add("earlier");
    this.root.prepend(...holder.children);
  }

  remove(node) {
    node.remove();
  }

  add(node, html) {
    const template = document.createElement("template");
    template.innerHTML = html;
    for (const slot of template.content.querySelectorAll("[data-slot]")) this.slots.set(slot.dataset.slot, slot);
    node.append(template.content);
  }

  set(node, html, slot) {
    node.replaceChildren();
    if (html) this.add(node, html);
    if (slot.endsWith(".draft")) this.status(this.slots.get(slot.replace("draft", "status")), [""]);
  }

  put(node, text) {
    node.textContent = text;
  }

  text(node, text, slot) {
    if (slot.endsWith(".head")) return node.append(text);
    if (!node.firstChild) this.status(this.slots.get(slot.replace(/\w+$/, "status")), [""]);
    if (!slot.endsWith(".draft")) return node.append(text);
    // While a reply streams, whatever follows its first fence is shown as code.
    if (node.lastElementChild) return node.lastElementChild.append(text);
    node.append(text);
    const fence = /```\w*\n|<code>\n?/.exec(node.textContent);
    if (!fence) return;
    const code = document.createElement("code");
    code.textContent = fence.input.slice(fence.index + fence[0].length);
    node.replaceChildren(fence.input.slice(0, fence.index).trimEnd(), code);
  }

  status(node, [text, seconds]) {
    clearInterval(node.timer);
    const until = performance.now() + seconds * 1000;
    const draw = () => {
      const left = Math.ceil((until - performance.now()) / 1000);
      node.textContent = left > 0 ? `${text} (${left} s)` : text;
      if (!(left > 0)) clearInterval(node.timer);
    };
    if (seconds) node.timer = setInterval(draw, 250);
    draw();
  }

  end(card, { state, line }, slot) {
    card.classList.replace("running", state);
    if (line) this.slots.get(`${slot}.source`).querySelectorAll(".line")[line - 1]?.classList.add("failing");
    this.status(this.slots.get(`${slot}.status`), [""]);
  }

  fold(card) {
    card.open = false;
  }

  settle(node) {
    for (const card of node.querySelectorAll(".sg-step.running")) {
      card.classList.replace("running", "cut");
      this.slots.get(`${card.dataset.slot}.ask`).replaceChildren();
      this.status(this.slots.get(`${card.dataset.slot}.status`), [""]);
    }
  }

  // Before following again: the server sends the open steps' drafts whole.
  dropDrafts() {
    for (const card of this.root.querySelectorAll(".sg-step.running")) {
      const part = (name) => this.slots.get(`${card.dataset.slot}.${name}`);
      part("draft").replaceChildren();
      if (!part("thought").firstChild && !part("source").firstChild) part("reasoning").replaceChildren();
    }
  }
}

async function copyText(button, text) {
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Copying is blocked";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
