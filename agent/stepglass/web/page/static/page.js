// Joins the parts, and keeps the address in step with the open conversation.
class Page {
  constructor() {
    this.view = new TimelineView($(".sg-scroller > .sg-steps"), (fact, value) => this.learn(fact, value));
    this.scroller = new Scroller();
    this.sidebars = new Sidebars();
    this.settings = new Settings(this);
    this.drafts = new Drafts();
    this.composer = new Composer(this);
    this.chats = new ChatList(this);
    this.bench = new Workbench(this);
    this.spaces = new Spaces(this);
    new Sharing(this);
    this.listen();
    // The address keeps the conversation over a reload; inside a Space's frame, the tab's storage does.
    this.open(inAddress("c") ?? stored(sessionStorage, "chat") ?? "", { replace: true });
    this.composer.box.focus();
    this.watchLoading();
    // Gradio mounts a tab when it is first opened.
    const mountEvaluate = () => (this.evaluate ??= $("#evaluations") && new Evaluate(this));
    addEventListener("sg-evaluate", mountEvaluate);
    mountEvaluate();
  }

  listen() {
    const fold = $("#fold");
    fold.checked = stored(localStorage, "fold") ?? false;
    fold.onchange = () => (store(localStorage, "fold", fold.checked), this.chat.fold(fold.checked));
    $("#stop").onclick = () => this.chat.act({ do: "stop" }, $("#stop"));
    this.view.root.addEventListener("click", ({ target }) => {
      if (target.closest("summary")) this.scroller.atEnd = false; // it should stay under the pointer
      if (target.closest("[data-do]")) this.chat.press(target.closest("[data-do]"));
    });
    $("#welcome").onclick = ({ target: { dataset, textContent } }) => {
      if (dataset.do === "example" && !this.chat.draft.outbox.length) this.composer.send({ text: textContent });
      if (dataset.do === "model") this.settings.change({ model: dataset.model });
    };
    addEventListener("click", (event) => {
      const { target, ctrlKey, metaKey, shiftKey } = event;
      target.closest("[data-close]")?.closest("dialog").close();
      const link = target.closest(':is(#conversations, #evaluate) a[href^="?c="]');
      if (!link || ctrlKey || metaKey || shiftKey) return;
      event.preventDefault();
      this.visit(link.search.slice("?c=".length));
    });
    addEventListener("popstate", ({ state }) => {
      this.open(inAddress("c") ?? "", { replace: true });
      viewTabs()[state?.tab ?? 0]?.click();
      if (state?.tab) setTimeout(scrollTo, 50, 0, state.top);
    });
    // Another window may have changed things meanwhile.
    addEventListener("focus", () => (this.refresh(), this.chat.running || this.chat.follow()));
    document.addEventListener("visibilitychange", () => (document.hidden ? this.chat.following?.abort() : this.chat.follow()));
  }

  // From a list. Back leads to where the reader was, also in Evaluate.
  visit(id) {
    if (!this.composer.box.offsetParent) {
      history.replaceState({ tab: viewTabs().findIndex((tab) => tab.ariaSelected === "true"), top: scrollY }, "");
      history.pushState(null, "");
      viewTabs()[0].click();
      requestAnimationFrame(() => id || this.composer.box.focus());
      this.open(id, { replace: true });
    } else if (!id || id !== this.chat.id) this.open(id);
    this.sidebars.uncover();
  }

  // With `draft`, that comes along, unless the chat has one of its own.
  open(id, { place, replace, draft } = {}) {
    id = encodeURIComponent(id);
    if (draft && this.drafts.of(id).isEmpty) this.drafts.give(id, draft);
    this.chat?.close();
    this.chat = new Chat(this, id, place);
    this.composer.open(this.chat.draft);
    this.view.clear();
    this.scroller.atEnd = true;
    for (const said of ["#trouble", "#spent", "#earlier", "#active-agent"]) $(said).textContent = "";
    document.body.classList.remove("sg-running");
    this.show(replace);
    this.settings.open();
  }

  show(replace) {
    const [{ id }, address] = [this.chat, new URL(location)];
    id ? address.searchParams.set("c", id) : address.searchParams.delete("c");
    if (address.href !== location.href) history[replace ? "replaceState" : "pushState"](null, "", address);
    store(sessionStorage, "chat", id);
    document.body.classList.toggle("sg-open", Boolean(id));
    this.chat.follow();
    this.bench.open(id);
    this.chats.refresh();
  }

  // Something was sent to that chat, which has this id now if it had none.
  started(chat, id) {
    const isNew = !chat.id;
    chat.id = id;
    if (chat.closed) return void (id === this.chat.id ? this.chat.follow() : this.chats.refresh());
    this.scroller.atEnd = true;
    if (isNew) this.drafts.give(id, chat.draft), this.drafts.give("", null), this.show(), this.settings.refresh();
    else chat.follow();
  }

  refresh() {
    this.settings.refresh();
    this.chats.refresh();
    this.evaluate?.refresh();
  }

  say(words) {
    $("#trouble").textContent = words;
  }

  learn(fact, value) {
    if (fact === "active_agent") this.settings.refresh();
    if (fact === "variables") this.bench.drawVariables(value), this.bench.filesMayHaveChanged();
    if (fact === "spent") ($("#spent").textContent = `Tokens: ${value.total}`), this.bench.drawTokens(value.agents);
  }

  async watchLoading(rounds = 0) {
    const words = ($("#loading").textContent = await get("loading").catch(() => ""));
    if (words || rounds < 2) setTimeout(() => this.watchLoading(rounds + 1), 1000);
  }
}

const viewTabs = () => [...document.querySelectorAll("#views > .tab-wrapper [role=tab]")];
const inAddress = (name) => new URLSearchParams(location.search).get(name);

// Gradio mounts its components in no fixed order.
function startWhenMounted() {
  if (["#conversation", "#chats", "#bench"].every((part) => $(part))) new Page();
  else setTimeout(startWhenMounted, 10);
}

if (inAddress("shared")) location.replace(`stepglass/shared/${encodeURIComponent(inAddress("shared"))}`);
else startWhenMounted();
