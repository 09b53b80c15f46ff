// A variable or a file, page by page. The server sorts and cuts, so the size of the whole does not matter.
const PAGE_SIZE = 100;

class Pane {
  constructor(address, name, path = []) {
    Object.assign(this, { address, name, path, latest: latestOnly() });
    this.root = make("div", { className: "sg-pane" }, make("small", {}, "Loading…"));
    this.wanted = { row: 0, column: 0, sheet: 0 };
    this.show();
  }

  show(changes, focus) {
    const wanted = Object.entries(Object.assign(this.wanted, changes)).filter(([, value]) => value !== null);
    const query = [["name", this.name], ...wanted, ...this.path.map((place) => ["path", place])];
    this.root.ariaBusy = "true";
    const replace = (...nodes) => ((this.root.ariaBusy = null), this.root.replaceChildren(...nodes));
    this.latest(get(this.address, query), (page) => {
      const left = $(".sg-table > div", this.root)?.scrollLeft ?? 0;
      replace(...this.drawn(page));
      if (!(changes && ("column" in changes))) $(".sg-table > div", this.root)?.scrollTo(left, 0);
      if (focus) $(`[data-control="${focus}"]`, this.root)?.focus();
    }, (error) => replace(make("div", { className: "sg-alert", role: "alert" }, error.message)));
  }

  button(control, label, changes, properties) {
    const button = make("button", { onclick: () => this.show(changes, control), ...properties }, label);
    button.dataset.control = control;
    return button;
  }

  drawn({ html, rows, columns, labels, sheets }) {
    const content = make("div", { className: "sg-content", innerHTML: html });
    const { row, column, sheet, sort, descending } = this.wanted;
    if (columns) content.querySelectorAll(".sg-table th").forEach((head, index) => {
      const place = index < labels ? index : index + column;
      if (sort === place) head.ariaSort = descending ? "descending" : "ascending";
      const next = sort === place && descending ? { sort: null } : { sort: place, descending: sort === place };
      head.replaceChildren(this.button(`sort${place}`, head.textContent, { ...next, row: 0 }, { title: "Sort by this column: its numbers, then its text" }));
    });
    content.querySelectorAll(".sg-entries > details").forEach((entry, index) =>
      entry.addEventListener("toggle", () => entry.append(new Pane(this.address, this.name, [...this.path, row + index]).root), { once: true }));
    const tabs = sheets.map((title, index) =>
      this.button(`sheet${index}`, title, { sheet: index, row: 0, column: 0, sort: null }, { ariaPressed: String(index === sheet) }));
    const pagers = [...this.pager("row", rows, columns ? "rows" : "entries"), ...this.pager("column", columns, "columns")];
    return [make("div", { className: "sg-row" }, ...(tabs.length > 1 ? tabs : [])), content, make("div", { className: "sg-row" }, ...pagers)];
  }

  pager(axis, total, unit) {
    const [at, last] = [this.wanted[axis], Math.max(Math.ceil(total / PAGE_SIZE) - 1, 0) * PAGE_SIZE];
    if (!last && !at) return [];
    const go = (label, sign, to) =>
      this.button(axis + label, sign, { [axis]: to }, { ariaLabel: `${label} ${unit}`, title: `${label} ${unit}`, disabled: to === at });
    const where = make("small", {}, `${count(at + 1)}–${count(Math.min(at + PAGE_SIZE, total))} of ${count(total)} ${unit}`);
    const [previous, next] = [Math.max(at - PAGE_SIZE, 0), Math.min(at + PAGE_SIZE, last)];
    return [make("div", { className: "sg-pager" }, go("First", "«", 0), go("Previous", "‹", previous), where, go("Next", "›", next), go("Last", "»", last))];
  }
}

function openViewer(id, kind, { name, title = name, url, versions = [] }) {
  const [dialog, link] = [$("#viewer"), $("#viewer header a")];
  $("h2", dialog).textContent = title;
  Object.assign(link, { hidden: !url, href: url, download: title.split("/").pop() });
  $(".sg-versions", dialog).replaceChildren(...versions.map((one) => make("a", { href: one.url, download: "" }, `${one.label} · ${one.size}`)));
  const deleted = kind === "file" && !url;
  $(".sg-body", dialog).replaceChildren(deleted ? "This file was deleted." : new Pane(`${id}/preview/${kind}`, name).root);
  dialog.onclose = () => dialog.open || $(".sg-body", dialog).replaceChildren();
  dialog.showModal();
}
