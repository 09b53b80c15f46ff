// The Evaluate tab. One reply draws all of it. A reply sets only a field's default, which typing outranks.
class Evaluate {
  constructor(page) {
    Object.assign(this, { page, root: $("#evaluations"), wanted: { run: "", other: "" }, latest: latestOnly() });
    [this.newRun, this.oldRun, this.course] = [new RunForm($("#new-run"), page), new RunForm($("#old-run"), page), new Course(this)];
    [this.run, this.other] = [$("#runs [name=run]"), $("#runs [name=other]")];
    this.run.onchange = () => this.open(this.run.value);
    this.other.onchange = () => ((this.wanted.other = this.other.value), this.refresh());
    this.listenToNewRun(this.newRun.form);
    this.listenToOldRun(this.oldRun.form);
    new IntersectionObserver(() => this.refresh()).observe(this.root);
  }

  listenToNewRun(form) {
    const { source, level, skip, model } = form.elements;
    source.onchange = () => ($("details", form).open ||= source.value === "your files");
    model.onchange = async () => {
      this.model = model.value || (await this.page.settings.pickModel(model)) || this.model;
      this.drawChoices(this.shown);
    };
    onSubmit(form, this.newRun.alert, async () => {
      const asked = { source: source.value, level: level.value, skip: skip.checked, choices: this.choices };
      await this.open(await this.newRun.send("evaluations", asked));
    });
  }

  listenToOldRun(form) {
    const { halt, again, delete: remove } = form.elements, { alert } = this.oldRun;
    const refresh = () => this.refresh();
    onSubmit(form, alert, () => this.oldRun.send(`${this.address}/resume`).then(refresh));
    halt.onclick = () => waiting(halt, alert, () => call("POST", `${this.address}/halt`).then(refresh));
    again.onclick = () => waiting(again, alert, async () => this.open(await call("POST", `${this.address}/again`, this.choices)));
    remove.onclick = () =>
      confirm("Delete this run and its conversations?") && waiting(remove, alert, () => call("DELETE", this.address).then(() => ((this.wanted.other = ""), refresh())));
  }

  get address() {
    return `evaluations/${this.shown.run}`;
  }

  get choices() {
    return { model: this.model, team: this.newRun.form.elements.team.value };
  }

  open(run) {
    this.wanted.run = run;
    $("#runs > fieldset").disabled = true; // its controls are still those of the last run
    return this.refresh();
  }

  refresh() {
    clearTimeout(this.timer);
    if (!this.root.offsetParent) return;
    const later = () => (this.timer = setTimeout(() => this.refresh(), 1000));
    return this.latest(get("evaluations", this.wanted), (shown) => {
      this.draw(shown);
      if (shown.going.length) later();
    }, (error) => {
      $("#evaluations-lost").textContent = error.message;
      if (!error.final) later();
    });
  }

  draw(shown) {
    const { run, other, runs, html = "" } = shown, before = this.shown, going = shown.going.includes(run);
    [this.shown, this.wanted] = [shown, { run, other }];
    $("#evaluations-lost").textContent = "";
    this.drawChoices(shown);
    setOptions(this.run, runs, run);
    setOptions(this.other, [["", "Nothing"], ...runs.filter(([id]) => id !== run)], other);
    [$("#runs").hidden, $("#runs > fieldset").disabled, this.other.parentNode.hidden] = [!run, false, runs.length < 2];
    if (before?.going.length && !shown.going.length) this.newRun.alert.textContent = ""; // it may say that a run is going
    if (run !== before?.run) this.oldRun.clear();
    if (run !== before?.run || going) this.course.clear();
    this.newRun.drawLimits(shown.usual);
    this.oldRun.drawLimits(shown.usual, shown.limits);
    for (const control of this.oldRun.form.querySelectorAll(".sg-row > button, details")) control.hidden = going !== (control.name === "halt");
    this.course.draw(shown.username, shown.of_course && !going);
    if (html !== before?.html) this.drawPanel(html);
  }

  // The model is the chat's when the tab is first opened, and from then on the tab's own.
  drawChoices({ models, any_model, teams }) {
    const { form } = this.newRun, { model, team } = form.elements;
    this.model ??= this.page.settings.shown?.model ?? models[0];
    setOptions(model, modelOptions([...new Set([...models, this.model])], any_model), this.model);
    setOptions(team, Object.entries(teams), team.value);
    [team.parentNode.hidden, $(".primary", form).disabled] = [team.length < 2, false];
  }

  drawPanel(html) {
    const panel = $("#evaluation"), left = $(".questions", panel)?.scrollLeft ?? 0;
    panel.innerHTML = html;
    $(".questions", panel)?.scrollTo(left, 0);
  }
}

const LIMITS = { repeat: "Repeats", seconds: "Seconds a question", dollars: "Dollars for the run", tokens: "Tokens for the run" };

// The limits and files with which a run is started or resumed.
class RunForm {
  constructor(form, page) {
    Object.assign(this, { form, page, alert: $(".sg-alert", form), chips: make("div", { className: "sg-attachments" }) });
    this.bar = make("progress", { ariaLabel: "Uploading", hidden: true });
    $(".sg-limits", form).append(...Object.entries(LIMITS).map(([name, label]) =>
      make("label", { className: "sg-field" }, label, make("input", { name, inputMode: "decimal", autocomplete: "off" }))));
    const [zone, input] = [$(".sg-files", form), make("input", { type: "file", multiple: true, hidden: true })];
    zone.append(input, this.chips, this.bar);
    $("button", zone).onclick = () => input.click();
    input.onchange = () => (this.attach(input.files), (input.value = ""));
    zone.ondragover = (event) => event.preventDefault();
    zone.ondrop = (event) => (event.preventDefault(), this.attach(event.dataTransfer.files));
    this.keep([]);
  }

  attach(files) {
    const { taken, objections } = sifted([...files].map(asAttachment), this.page.settings.shown?.upload_mb);
    this.alert.textContent = objections;
    this.keep([...this.attached.filter((one) => !taken.some(({ name }) => name === one.name)), ...taken]);
  }

  keep(attached) {
    this.attached = attached;
    this.chips.replaceChildren(...attached.map((one) => attachmentChip(one, () => this.keep(this.attached.filter((other) => other !== one)))));
  }

  clear() {
    this.form.reset();
    this.alert.textContent = "";
    this.keep([]);
  }

  drawLimits(usual, limits) {
    for (const name in LIMITS) Object.assign(this.form.elements[name], { placeholder: usual[name], defaultValue: limits?.[name] ?? "" });
  }

  async send(path, asked) {
    const { attached, bar } = this;
    const limits = Object.fromEntries(Object.keys(LIMITS).map((name) => [name, this.form.elements[name].value]));
    const onProgress = (value) => Object.assign(bar, { value, hidden: false });
    const answer = await withUploads(attached, (files) => call("POST", path, { ...asked, limits, files }), onProgress)
      .finally(() => (bar.hidden = true));
    this.keep(this.attached.filter((one) => !attached.includes(one)));
    return answer;
  }
}

// Reviewing a run's answers and sending them. The server sends only what has the review's digest.
class Course {
  constructor(tab) {
    const form = (this.form = $("#course form")), { username, space, send } = form.elements;
    this.alert = $(".sg-alert", form);
    form.oninput = () => this.clear();
    onSubmit(form, this.alert, async () => {
      this.clear();
      const review = (this.review = { address: tab.address, who: { username: username.value, space: space.value } });
      const { html, digest } = await call("POST", `${review.address}/review`, review.who);
      if (this.review === review) [review.who.reviewed, $("#submission").innerHTML, send.hidden] = [digest, html, false];
    });
    send.onclick = () => waiting(send, this.alert, async () => {
      const { review } = this, verdict = await call("POST", `${review.address}/submit`, review.who);
      if (tab.address === review.address) this.clear(make("div", { className: "sg-answer" }, verdict));
      await tab.refresh();
    });
  }

  clear(...said) {
    [this.review, this.form.elements.send.hidden, this.alert.textContent] = [null, true, ""];
    $("#submission").replaceChildren(...said);
  }

  draw(username, possible) {
    [this.form.elements.username.defaultValue, $("#course").hidden] = [username, !possible];
  }
}
