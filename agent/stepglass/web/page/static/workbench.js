// The lists of variables and files. A row keeps its place, and its open preview, when a list changes.
class BenchView {
  constructor(fetchJson) {
    this.fetchJson = fetchJson;
    this.lists = {
      variable: make("div", { className: "sg-list", id: "variables" }),
      file: make("div", { className: "sg-list", id: "files" }),
    };
    this.links = {
      "html?steps=false": make("a", {}, "HTML"),
      html: make("a", {}, "HTML with steps"),
      ipynb: make("a", {}, "Notebook"),
      md: make("a", {}, "Markdown"),
    };
    this.exports = make("div", { className: "sg-export" }, "Export as", ...Object.values(this.links));
    const heading = (text) => make("h3", {}, text);
    this.root = make("div", { className: "sg sg-bench" },
      heading("Variables"), this.lists.variable, heading("Files"), this.lists.file, this.exports);
  }

  open(id) {
    this.id = id;
    this.exports.hidden = !id;
    for (const list of Object.values(this.lists)) list.replaceChildren();
    for (const [format, link] of Object.entries(this.links)) link.href = `stepglass/${id}/export.${format}`;
  }

  draw(kind, entries) {
    const list = this.lists[kind];
    const old = new Map([...list.children].map((row) => [row.dataset.name, row]));
    for (const entry of entries) {
      const row = old.get(entry.name) ?? list.appendChild(this.row(kind, entry));
      old.delete(entry.name);
      const detail = [entry.type, entry.size].filter(Boolean).join(" · ");
      if (row.detail.textContent !== detail) row.detail.textContent = detail;
      row.link.hidden = !entry.url;
      if (entry.url) row.link.href = entry.url;
      row.versions.replaceChildren(...(entry.versions ?? []).map(({ label, size, url }) =>
        make("a", { href: url, download: "" }, `${label} · ${size}`)));
    }
    for (const row of old.values()) row.remove();
  }

  row(kind, { name }) {
    const detail = make("small");
    const link = make("a", { download: name.split("/").pop() }, "Download");
    const versions = make("div", { className: "sg-versions" });
    const row = make("details", { detail, link, versions }, make("summary", {}, make("b", {}, name), detail, link), versions, make("div"));
    row.dataset.name = name;
    row.addEventListener("toggle", () => row.open && this.preview(kind, row));
    return row;
  }

  async preview(kind, row) {
    if (kind === "file" && row.link.hidden) return row.lastChild.replaceChildren();
    try {
      const query = new URLSearchParams({ name: row.dataset.name });
      row.lastChild.innerHTML = await this.fetchJson(`${this.id}/preview/${kind}?${query}`);
    } catch (error) {
      row.lastChild.replaceChildren(make("small", {}, error.message));
    }
  }

  async loadFiles() {
    const id = this.id;
    const files = await this.fetchJson(`${id}/files`).catch(() => null);
    if (files && id === this.id) this.draw("file", files);
  }

  filesMayHaveChanged() {
    this.timer ??= setTimeout(() => {
      this.timer = null;
      if (this.id) this.loadFiles();
    }, 200);
  }

  refreshPreviews() {
    for (const [kind, list] of Object.entries(this.lists))
      for (const row of list.querySelectorAll(":scope > [open]")) this.preview(kind, row);
  }
}
