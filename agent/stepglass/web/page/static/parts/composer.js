// The message box, which shows the open chat's draft. A message leaves it at once, and comes back whole if it was not sent.
class Composer {
  constructor(page) {
    this.page = page;
    this.box = $("#message textarea");
    this.queue = Promise.resolve();
    this.box.oninput = () => ((this.draft.text = this.box.value), this.draft.saveText(), this.fit());
    this.box.onkeydown = (event) => {
      if (!isEnter(event) || event.shiftKey) return;
      event.preventDefault();
      this.submit();
    };
    $("#send").onclick = () => (this.submit(), this.box.focus());
    const [files, folder] = [$("#message input[type=file]"), $("#folder")];
    $("#attach").onclick = () => files.click();
    $("#attach-folder").onclick = () => folder.click();
    files.onchange = () => (this.attach([...files.files].map(asAttachment)), (files.value = ""));
    folder.onchange = () => {
      const entries = [...folder.files].map((file) => ({ name: file.webkitRelativePath, file }));
      if (entries.length) this.attach([asFolder(entries[0].name.split("/")[0], entries)]);
      folder.value = "";
    };
    this.takeDropsAndPastes();
    new Recorder((file) => this.attach([asAttachment(file)]), (words) => page.say(words));
  }

  takeDropsAndPastes() {
    const wanted = (data) => data.types.includes("Files") && this.box.offsetParent;
    const mark = (on) => document.body.classList.toggle("sg-dropping", on);
    for (const type of ["dragenter", "dragover"])
      addEventListener(type, (event) => wanted(event.dataTransfer) && (event.preventDefault(), mark(true)));
    addEventListener("dragleave", (event) => event.relatedTarget || mark(false));
    addEventListener("drop", (event) => {
      mark(false);
      if (wanted(event.dataTransfer)) event.preventDefault(), this.attach(attachmentsIn(event.dataTransfer));
    });
    addEventListener("paste", (event) => {
      const data = event.clipboardData, text = data.getData("text/plain");
      // Cells copied from a spreadsheet come as text and as a picture of it.
      if (wanted(data) && !(text && data.types.includes("text/html"))) this.attach(attachmentsIn(data));
      else if (event.target === this.box && text.length > this.page.settings.shown?.message_chars)
        this.attach([asAttachment(new File([text], "pasted.txt"))]);
      else return;
      event.preventDefault();
    });
  }

  open(draft) {
    if (!this.draft && this.box.value) (draft.text = this.box.value), draft.saveText(); // typed while the page loaded
    this.draft = draft;
    this.draw();
    draft.ready.then(() => this.draw());
  }

  change(draft, changes) {
    Object.assign(draft, changes).save();
    if (draft === this.draft) this.draw();
  }

  draw() {
    const { draft, box } = this;
    if (box.value !== draft.text) box.value = draft.text;
    $("#attachments").replaceChildren(...draft.attached.map((one) => attachmentChip(one, () => {
      this.change(draft, { attached: draft.attached.filter((other) => other !== one) });
      box.focus();
    })));
    this.fit();
  }

  fit() {
    this.box.style.height = "auto";
    this.box.style.height = this.box.value ? `${this.box.scrollHeight}px` : "";
  }

  attach(coming) {
    const { draft } = this;
    draft.ready = Promise.all([coming, this.page.settings.drawn, draft.ready]).then(([attachments]) => {
      const { taken, objections } = sifted(attachments, this.page.settings.shown?.upload_mb);
      const others = draft.attached.filter((one) => one.entries || !taken.some(({ name }) => name === one.name));
      this.page.say(objections);
      this.change(draft, { attached: [...others, ...taken] });
    }).catch((error) => this.page.say(`That could not be attached. ${error.message}`));
  }

  async submit() {
    const { chat } = this.page, { draft } = chat;
    await draft.ready;
    const { text, attached, token } = draft, lost = attached.find((one) => !one.entries);
    if (lost) return this.page.say(`This browser has not kept ${lost.name}. Attach it again, or remove it.`);
    if (!text.trim() && !attached.length) return;
    Object.assign(draft, { text: "", attached: [], token: undefined });
    this.send({ text, attached, token }, chat);
  }

  send({ text, attached = [], token = randomToken() }, chat = this.page.chat) {
    const { draft } = chat;
    const cancelling = new AbortController();
    const cancel = make("button", { onclick: () => cancelling.abort(new Error("You cancelled it.")) }, "Cancel");
    const message = { text, attached, token, cancel, signal: cancelling.signal, words: make("span", {}, "Sending…"), bar: make("progress", { ariaLabel: "Sending" }) };
    const row = make("div", { className: "sg-row" }, message.words, message.bar, cancel);
    $("#outbox").append(row);
    this.page.say("");
    this.change(draft, { outbox: [...draft.outbox, message] });
    this.queue = this.queue
      .then(() => this.deliver(message, chat))
      .then((id) => this.page.started(chat, id), (error) => this.fail(message, draft, error))
      .finally(() => (row.remove(), this.page.settings.hold(false), this.change(draft, { outbox: draft.outbox.slice(1) })));
  }

  deliver({ text, attached, token, words, bar, cancel, signal }, chat) {
    const onProgress = (share) => ([bar.value, words.textContent] = [share, `Uploading: ${Math.floor(share * 100)}%`]);
    return withUploads(attached, async (files) => {
      [cancel.hidden, words.textContent] = [true, "Sending…"];
      bar.removeAttribute("value");
      this.page.settings.hold(!chat.id);
      return startRun("send", { ...(await this.page.settings.of(chat)), text, files, token });
    }, onProgress, signal);
  }

  fail(message, draft, error) {
    this.giveBack(draft, message);
    const words = error.message === NO_SERVER
      ? `${NO_SERVER} Send the message again: it will not count twice.` : `The message was not sent. ${error.message}`;
    this.page.say(draft === this.draft ? words : `In the chat that you left: ${words}`);
  }

  giveBack(draft, { text, attached = [], token }) {
    this.change(draft, { text: [text, draft.text].filter(Boolean).join("\n"), attached: [...attached, ...draft.attached], token });
  }
}
