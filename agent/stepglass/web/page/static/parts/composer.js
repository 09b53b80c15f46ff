// The message box. A message leaves it at once, and comes back whole if it was not sent.
class Composer {
  constructor(page) {
    this.page = page;
    this.box = $("#message textarea");
    this.attached = [];
    this.outbox = [];
    this.queue = Promise.resolve();
    this.shelf = new Shelf();
    this.restore();
    this.box.oninput = () => (this.fit(), this.saveText());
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

  restore() {
    const { text = "", token, names = [] } = stored(sessionStorage, "draft") ?? {};
    this.box.value ||= text;
    this.token = token;
    // Until the shelf gives its files, one is only a name, and holds the message back.
    this.attached = names.map((name) => ({ name }));
    this.fit();
    this.ready = this.shelf.take().then((kept) => {
      for (const one of this.attached) {
        const place = kept.findIndex(({ name }) => name === one.name);
        if (place >= 0) one.entries = kept.splice(place, 1)[0].entries;
      }
      this.drawAttached();
    });
  }

  saveText() {
    const unsent = [...this.outbox, { text: this.box.value, attached: this.attached, token: this.token }];
    const [text, attached] = [unsent.map((one) => one.text).filter(Boolean).join("\n"), unsent.flatMap((one) => one.attached)];
    store(sessionStorage, "draft", { text, token: unsent[0].token, names: attached.map(({ name }) => name) });
    return attached;
  }

  changed() {
    this.shelf.keep(this.saveText());
    this.drawAttached();
    this.fit();
  }

  fit() {
    this.box.style.height = "auto";
    this.box.style.height = this.box.value ? `${this.box.scrollHeight}px` : "";
  }

  attach(coming) {
    this.ready = Promise.all([coming, this.page.settings.drawn, this.ready]).then(([attachments]) => {
      const { taken, objections } = sifted(attachments, this.page.settings.shown?.upload_mb);
      this.attached = [...this.attached.filter((one) => one.entries || !taken.some(({ name }) => name === one.name)), ...taken];
      this.page.say(objections);
      this.changed();
    }).catch((error) => this.page.say(`That could not be attached. ${error.message}`));
  }

  drawAttached() {
    $("#attachments").replaceChildren(...this.attached.map((one) => attachmentChip(one, () => {
      this.attached = this.attached.filter((other) => other !== one);
      this.changed();
      this.box.focus();
    })));
  }

  async submit() {
    const chat = this.page.chat;
    await this.ready;
    const lost = this.attached.find((one) => !one.entries);
    if (lost) return this.page.say(`This browser has not kept ${lost.name}. Attach it again, or remove it.`);
    if (!this.box.value.trim() && !this.attached.length) return;
    const message = { text: this.box.value, attached: this.attached, token: this.token };
    [this.box.value, this.attached, this.token] = ["", [], undefined];
    this.send(message, chat);
  }

  send({ text, attached = [], token = randomToken() }, chat = this.page.chat) {
    const cancelling = new AbortController();
    const cancel = make("button", { onclick: () => cancelling.abort(new Error("You cancelled it.")) }, "Cancel");
    const message = { text, attached, token, cancel, signal: cancelling.signal, words: make("span", {}, "Sending…"), bar: make("progress", { ariaLabel: "Sending" }) };
    const row = make("div", { className: "sg-row" }, message.words, message.bar, cancel);
    this.outbox.push(message);
    $("#outbox").append(row);
    this.page.say("");
    this.changed();
    this.queue = this.queue
      .then(() => this.deliver(message, chat))
      .then((id) => this.page.started(chat, id), (error) => this.giveBack(message, error))
      .finally(() => (this.outbox.shift(), row.remove(), this.page.settings.hold(false), this.changed()));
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

  giveBack({ text, attached, token }, error) {
    this.box.value = [text, this.box.value].filter(Boolean).join("\n");
    [this.attached, this.token] = [[...attached, ...this.attached], token];
    this.page.say(error.message === NO_SERVER
      ? `${NO_SERVER} Send the message again: it will not count twice.` : `The message was not sent. ${error.message}`);
  }
}
