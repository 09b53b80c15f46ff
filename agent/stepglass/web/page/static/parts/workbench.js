// Variables, files, the user's own cell and the exports.
const LISTED_VARIABLES = 200, FILES_AT_ONCE = 200;

class Workbench {
  constructor(page) {
    this.page = page;
    this.filter = $("#bench > input");
    this.latest = latestOnly();
    this.filter.oninput = () => (this.drawVariables(this.variables), this.filesMayHaveChanged());
    const tabs = [...$("#bench-tabs").children];
    tabs.forEach((tab, place) => {
      tab.onclick = () => tabs.forEach((one) => {
        one.ariaSelected = String(one === tab);
        $(`#${one.getAttribute("aria-controls")}`).hidden = one !== tab;
      });
      tab.onkeydown = ({ key }) => tabs[place + { ArrowLeft: -1, ArrowRight: 1 }[key]]?.focus();
    });
    const [form, cell] = [$("#cell"), $("#cell textarea")];
    cell.value ||= stored(sessionStorage, "cell") ?? "";
    cell.oninput = () => store(sessionStorage, "cell", cell.value);
    cell.onkeydown = (event) => void (isEnter(event) && (event.shiftKey || event.ctrlKey || event.metaKey) && (event.preventDefault(), form.requestSubmit()));
    onSubmit(form, $(".sg-alert", form), async () => {
      const { chat } = page;
      page.started(chat, await startRun("cell", { ...(await page.settings.of(chat)), code: cell.value }));
      page.sidebars.uncover();
    });
  }

  open(id) {
    this.most = FILES_AT_ONCE;
    $("#exports").hidden = !id;
    for (const link of document.querySelectorAll("#exports a")) link.href = `stepglass/${id}/export.${link.dataset.format}`;
    this.drawVariables([]);
    this.drawFiles({ files: [] });
    this.drawTokens({});
    this.loadFiles();
  }

  // Only where it has changed, so that a row is not replaced under the pointer at every step.
  drawList(list, kind, entries, ...end) {
    const rows = new Map([...list.querySelectorAll(".sg-entry")].map((row) => [row.content, row]));
    const wanted = entries.map((entry) => rows.get(JSON.stringify(entry)) ?? this.row(kind, entry));
    const none = entries.length ? [] : [make("small", {}, this.filter.value ? "Nothing was found." : "None yet")];
    const kept = new Set(wanted);
    for (const node of [...list.children]) if (!kept.has(node)) node.remove();
    wanted.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index]));
    list.append(...none, ...end.filter(Boolean));
  }

  row(kind, entry) {
    const { name, type, size, url } = entry;
    const onclick = () => openViewer(this.page.chat.id, kind, entry);
    const look = make("button", { onclick, title: name }, make("b", {}, name), make("small", {}, [type, size].filter(Boolean).join(" · ")));
    const link = url ? [make("a", { href: url, download: name.split("/").pop() }, "Download")] : [];
    return make("div", { className: "sg-entry", content: JSON.stringify(entry) }, look, ...link);
  }

  drawVariables(variables) {
    this.variables = variables;
    const words = this.filter.value.toLowerCase();
    const onclick = () => openViewer(this.page.chat.id, "variable", { name: "", title: "All variables" });
    const all = variables.length >= LISTED_VARIABLES && make("button", { onclick }, `Only ${variables.length} are listed. Show all variables`);
    this.drawList($("#variables"), "variable", variables.filter(({ name }) => name.toLowerCase().includes(words)), all);
  }

  drawFiles({ files, more }) {
    const onclick = () => ((this.most += FILES_AT_ONCE), this.loadFiles());
    this.drawList($("#files"), "file", files, more && make("button", { onclick }, "Show more files"));
  }

  drawTokens(agents) {
    const rows = Object.entries(agents).map(([agent, total]) => make("div", {}, make("b", {}, agent), total));
    $(".sg-agents").replaceChildren(...(rows.length > 1 ? [make("h2", {}, "Tokens by agent"), ...rows] : []));
  }

  loadFiles() {
    const { id } = this.page.chat;
    this.latest(id ? get(`${id}/files`, { search: this.filter.value, most: this.most }) : { files: [] }, (found) => this.drawFiles(found));
  }

  filesMayHaveChanged() {
    this.timer ??= setTimeout(() => ((this.timer = null), this.loadFiles()), 200);
  }
}
