// The open conversation: follows its events and answers its buttons. Opening another makes a new Chat,
// so that a slow answer for the old one has nowhere to go.
class Chat {
  constructor(page, id, place) {
    Object.assign(this, { page, id, place, seq: null, versions: [], running: false, closed: false });
    this.view = page.view;
    this.choices = page.settings.forNewChat; // until it exists
    this.draft = page.drafts.of(id);
    this.editors = new Editors(this);
  }

  close() {
    this.closed = true;
    this.following?.abort();
  }

  // The connection is held only during a run and while the tab is in view: a browser allows six a host.
  async follow() {
    this.following?.abort();
    const { signal } = (this.following = new AbortController());
    for (let going = Boolean(this.id), lost = false; going && !signal.aborted; ) {
      try {
        const response = await request(`${this.id}/events${this.seq === null ? "" : `?after=${this.seq}`}`, { signal });
        let first = true;
        for await (const update of updates(response)) {
          if (signal.aborted) return;
          if (first) this.view.dropDrafts();
          if (lost) this.page.say(""), this.page.refresh();
          first = lost = false;
          this.draw(update);
        }
        going = this.running;
      } catch (error) {
        if (signal.aborted) return;
        if (error.status === 404) this.page.open("", { replace: true, draft: this.draft });
        this.page.say(error.final ? error.message : "The connection to the server is lost. Trying again…");
        if (error.final) return document.body.classList.remove("sg-running");
        lost = true;
      }
      if (going) await new Promise((resolve) => setTimeout(resolve, lost ? 1000 : 200));
    }
  }

  draw({ seq, running, patches, earlier }) {
    const [isNew, wasRunning] = [this.seq === null, this.running];
    const ended = patches.some(([operation, slot]) => operation === "settle" && !slot);
    Object.assign(this, { seq, running });
    this.view.apply(patches);
    document.body.classList.toggle("sg-running", running);
    document.body.classList.toggle("sg-open", seq > 0);
    if (isNew) this.loadVersions(), this.loadEarlier(earlier);
    if (isNew || ended) this.decorate();
    if (!isNew && (ended || running !== wasRunning)) this.page.chats.refresh(), this.page.bench.filesMayHaveChanged();
  }

  async loadEarlier(upto) {
    for (let pause = 100; upto; ) {
      $("#earlier").textContent = "Loading earlier steps…";
      await new Promise((resolve) => setTimeout(resolve, pause));
      const part = this.closed ? null : await get(`${this.id}/earlier`, { upto }).catch(() => null);
      if (this.closed) return;
      pause = part ? 0 : 2000;
      if (!part) continue;
      this.page.scroller.holding(this.view.root.lastElementChild, () => (this.view.prepend(part.patches), this.decorate()));
      upto = part.earlier;
    }
    $("#earlier").textContent = "";
  }

  async loadVersions() {
    this.versions = await get(`${this.id}/versions`).catch(() => []);
    if (!this.closed) this.decorate();
  }

  decorate() {
    if ($("#fold").checked) this.fold(true);
    this.editors.reopen();
    this.versions.forEach((versions, place) => this.drawVersions(versions, place));
  }

  // A step that the reader has opened again stays open.
  fold(folded) {
    const all = [...this.view.root.children];
    const end = this.running ? all.findLastIndex((node) => node.matches(".sg-answer, .sg-ended")) : all.length;
    for (const card of all.slice(0, Math.max(end, 0)).filter((node) => node.matches(".sg-step") && Boolean(node.folded) !== folded)) {
      if (folded && card.open) $(".sg-gist", card).textContent = ($(".sg-thought", card).textContent || $("code", card)?.textContent || "").slice(0, 200);
      [card.folded, card.open] = [folded, !folded && Boolean($(".sg-gist", card).textContent)];
    }
  }

  drawVersions(versions, place) {
    const { seq, of_reply, ids, current } = versions;
    const home = this.view.slots.get(`${seq}`);
    if (!home) return;
    const go = (label, sign, id) => make("button", { ariaLabel: label, title: label, disabled: !id, onclick: () => this.page.open(id, { place, draft: this.draft }) }, sign);
    const arrows = (versions.arrows ??= make("span", { className: "sg-arrows" },
      go("Previous version", "‹", ids[current - 1]), `${current + 1}/${ids.length}`, go("Next version", "›", ids[current + 1])));
    const retry = of_reply && [...this.view.root.querySelectorAll(`[data-do=retry][data-step="${seq}"]`)].pop();
    if (retry) retry.previousSibling === arrows || retry.before(arrows);
    else if (!arrows.isConnected) home.matches(".sg-turn") ? $(".sg-actions", home).prepend(arrows) : home.before(arrows);
    if (place !== this.place) return;
    [this.place, this.page.scroller.atEnd] = [undefined, false];
    arrows.scrollIntoView({ block: "center" });
    $("button:enabled", arrows).focus({ preventScroll: true });
  }

  act(action, button, then = () => {}) {
    const { page } = this;
    return waiting(button, $("#trouble"), async () => {
      const starts = ["continue", "edit", "reword", "retry"].includes(action.do);
      if (starts) await page.settings.of(this);
      const next = await (starts ? startRun(`${this.id}/act`, action) : call("POST", `${this.id}/act`, action));
      then();
      if (this.closed) return page.chats.refresh();
      if (action.do !== "stop") page.scroller.atEnd = true;
      if (next !== this.id) page.open(next, { draft: this.draft });
      else if (!this.running || action.do === "withdraw") this.follow(); // the run may have ended just before
    });
  }

  async press(button) {
    const { do: action, kind, name, title } = button.dataset;
    const step = Number(button.dataset.step);
    if (action in EDITORS) (this.page.scroller.atEnd &&= action === "amend"), this.editors.open(action, step);
    else if (action === "view") openViewer(this.id, kind, { name, title, url: `stepglass/${this.id}/media/${name}` });
    else if (action === "withdraw") {
      const text = $(".words", button.closest(".sg-turn")).textContent;
      this.act({ do: action, step }, button, () => this.page.composer.giveBack(this.draft, { text }));
    } else if (action === "other") {
      const model = await this.page.settings.pickModel();
      if (model) this.act({ do: "retry", step, model }, button);
    } else if (action !== "copy") this.act({ do: action, step }, button);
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
