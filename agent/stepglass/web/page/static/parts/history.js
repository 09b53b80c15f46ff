// The list of chats, by day.
const CHATS_AT_ONCE = 100;

function dayOf(seconds) {
  const [date, today] = [new Date(seconds * 1000), new Date()];
  const days = Math.round((today.setHours(0, 0, 0, 0) - date.setHours(0, 0, 0, 0)) / 86_400_000);
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return ["Today", "Yesterday"][Math.max(days, 0)] ?? date.toLocaleDateString("en", { month: "long", day: "numeric", year });
}

class ChatList {
  constructor(page) {
    this.page = page;
    [this.list, this.search, this.alert] = [$("#conversations"), $("#chats input"), $("#chats .sg-alert")];
    this.most = CHATS_AT_ONCE;
    this.latest = latestOnly();
    this.search.oninput = () => ((this.most = CHATS_AT_ONCE), this.refreshIn(150));
    $("#new-chat").onclick = () => (page.visit(""), page.composer.box.focus());
  }

  refreshIn(ms) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => document.hidden || this.refresh(), ms);
  }

  refresh() {
    const query = { search: this.search.value, most: this.most, open: this.page.chat.id };
    return this.latest(get("chats", query), (found) => {
      if (found.chats.some((chat) => chat.running)) this.refreshIn(2000);
      const content = JSON.stringify([found, query.search, new Date().getDate()]);
      if (content !== this.content && !$("input", this.list)) (this.content = content), this.draw(found);
    });
  }

  draw({ chats, more }) {
    const focused = this.list.contains(document.activeElement) && document.activeElement.closest("li")?.dataset.id;
    const days = new Map();
    for (const chat of chats) days.set(dayOf(chat.updated), [...(days.get(dayOf(chat.updated)) ?? []), this.row(chat)]);
    this.list.replaceChildren(...[...days].flatMap(([day, rows]) => [make("h2", {}, day), make("ul", {}, ...rows)]));
    const older = make("button", { onclick: () => waiting(older, this.alert, () => ((this.most += CHATS_AT_ONCE), this.refresh())) }, "Show older chats");
    if (more) this.list.append(older);
    if (!chats.length) this.list.append(make("small", {}, this.search.value ? "Nothing was found." : "Your chats will be listed here."));
    if (focused) $(`[data-id="${focused}"] a`, this.list)?.focus();
  }

  row({ id, title, running, asking, open }) {
    const link = make("a", { href: `?c=${id}`, title, dir: "auto", ariaCurrent: open ? "page" : null }, title);
    const [className, state] = asking ? ["sg-asking-mark", "Waiting for your approval"] : ["sg-running-mark", "Running"];
    const mark = running ? [make("i", { className, role: "img", ariaLabel: state, title: state })] : [];
    const remove = iconButton("delete", "Delete", () => this.remove(id, title, remove));
    const row = make("li", {}, ...mark, link, iconButton("rename", "Rename", () => this.rename(id, link)), remove);
    row.dataset.id = id;
    return row;
  }

  rename(id, link) {
    const box = make("input", { value: link.textContent, ariaLabel: "Title", maxLength: 80 });
    let ended = false;
    const end = async (title) => {
      if (ended) return;
      ended = true;
      if (title !== link.textContent) await waiting(box, this.alert, () => call("PATCH", `chats/${id}`, { title }));
      const hadFocus = document.activeElement === box;
      box.replaceWith(link);
      if (hadFocus) link.focus();
      this.refresh();
    };
    box.onblur = () => end(box.value);
    box.onkeydown = (event) => void (isEnter(event) ? end(box.value) : event.key === "Escape" && end(link.textContent));
    link.replaceWith(box);
    box.focus();
    box.select();
  }

  remove(id, title, button) {
    if (!confirm(`Delete “${title}”, with all its versions, files and links?`)) return;
    waiting(button, this.alert, async () => {
      const gone = await call("DELETE", `chats/${id}`);
      for (const one of gone) this.page.drafts.drop(one);
      gone.includes(this.page.chat.id) ? this.page.open("") : await this.refresh();
    });
  }
}
