// Shows the settings as the server gives them, and sends only what the user changes. A chat that does
// not exist yet has no place in the store, so its choices, the last that the user made, are the browser's.
class Settings {
  constructor(page) {
    this.page = page;
    this.controls = $("#choices");
    this.keyForm = $("#key");
    this.keyFields = $("#key fieldset");
    this.forNewChat = stored(sessionStorage, "choices") ?? stored(localStorage, "choices") ?? {};
    this.latest = latestOnly();
    this.saved = Promise.resolve(true); // whether the last change has reached the store
    const { model, team, approve } = this.controls.elements;
    model.onchange = async () => {
      const chosen = model.value || (await this.pickModel());
      chosen ? this.change({ model: chosen }) : this.draw(this.shown);
    };
    team.onchange = () => this.change({ team: team.value });
    approve.onchange = () => this.change({ approve: approve.checked });
    const [alert, forget, { key, endpoint }] = [$(".sg-alert", this.keyForm), $("#forget-key"), this.keyForm.elements];
    onSubmit(this.keyForm, alert, async () => {
      await call("PUT", "key", { model: this.shown.model, key: key.value, endpoint: endpoint.value });
      key.value = "";
      await this.refresh();
    });
    forget.onclick = () => waiting(forget, alert, () => call("DELETE", "key").then(() => this.refresh()));
  }

  open() {
    this.controls.disabled = this.keyFields.disabled = true; // they are still those of the last chat
    return this.refresh();
  }

  // Names the chat in a request. It waits for changes, so that nothing runs on settings older than those shown.
  async of(chat) {
    if (!(await this.saved)) throw new Error("The settings could not be changed.");
    return chat.id ? { id: chat.id } : { new: chat.choices };
  }

  // A new chat's choices go with its first message, so one made while that is on its way would be lost.
  hold(held) {
    if (held || this.held) this.controls.disabled = this.held = held;
  }

  refresh() {
    const { id } = this.page.chat;
    const answer = this.saved.then(() => call("POST", "settings", { id, new: this.forNewChat }));
    return (this.drawn = this.latest(answer, (shown) => this.draw(shown), (error) => {
      if (error.final) return id || this.page.say(error.message);
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.refresh(), 1000);
    }));
  }

  change(choices) {
    const { chat } = this.page, { id } = chat;
    chat.choices = this.forNewChat = { ...this.forNewChat, ...choices };
    for (const storage of [sessionStorage, localStorage]) store(storage, "choices", this.forNewChat);
    if (choices.model) this.keyFields.disabled = true; // until its provider's endpoint is shown
    const saved = (this.saved = this.saved.then(() => id && call("PATCH", `${id}/settings`, choices)).then(() => true, (error) => {
      this.page.say(`The setting was not changed. ${error.message}`);
      this.draw(this.shown);
      if (this.saved === saved) this.saved = Promise.resolve(true);
      return false;
    }));
    this.refresh();
  }

  draw(shown) {
    const before = this.shown;
    const changed = (name) => JSON.stringify(shown[name]) !== JSON.stringify(before?.[name]);
    this.shown = shown;
    const { model, team, approve } = this.controls.elements;
    setOptions(model, modelOptions(shown.models, shown.any_model), shown.model);
    setOptions(team, Object.entries(shown.teams), shown.team);
    approve.checked = shown.approve;
    team.hidden = team.length < 2;
    [this.controls.disabled, this.keyFields.disabled] = [Boolean(this.held), false];
    document.body.classList.toggle("sg-one-model", !shown.any_model);
    for (const name of ["header", "welcome"]) if (changed(name)) $(`#${name}`).innerHTML = shown[name];
    const back = make("button", { onclick: () => this.page.chat.act({ do: "root" }, back) }, `Back to ${shown.root}`);
    $("#active-agent").replaceChildren(...(shown.active_agent === shown.root ? [] : [`${shown.active_agent} has the floor`, back]));
    if (changed("key")) this.drawKey(shown.key);
    this.page.spaces.draw(shown.spaces);
  }

  drawKey({ provider, kept, endpoint }) {
    this.keyForm.elements.endpoint.value = endpoint;
    const at = endpoint ? `, at ${endpoint}` : "";
    $("#key-state").textContent = kept ? `Your key is in use for ${provider} models${at}.`
      : `No key of yours is in use for ${provider} models${at}.`;
  }

  // Gives "" if the dialog is closed without a choice.
  pickModel(opener = this.controls) {
    const [dialog, form] = [$("#model-picker"), $("#model-picker form")];
    $(".sg-items", dialog).replaceChildren(...this.shown.models.map((id) => make("button", { onclick: () => dialog.close(id) }, id)));
    form.onsubmit = (event) => (event.preventDefault(), dialog.close(form.elements.model.value.trim()));
    opener.closest(".sg").after(dialog); // it would not show from a tab that is hidden
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
  }
}
