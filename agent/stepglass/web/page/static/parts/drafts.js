// What a chat has yet to send: the box's text and attachments, and the messages on their way.
class Draft {
  constructor(key, shelf) {
    const { text = "", token, names = [] } = stored(sessionStorage, `draft.${key}`) ?? {};
    // Until the shelf gives its files, one is only a name, and holds the message back.
    Object.assign(this, { key, shelf, text, token, attached: names.map((name) => ({ name })), outbox: [] });
    this.ready = (names.length ? shelf.take(key) : Promise.resolve([])).then((kept) => {
      for (const one of this.attached) {
        const place = kept.findIndex(({ name }) => name === one.name);
        if (place >= 0) one.entries = kept.splice(place, 1)[0].entries;
      }
    });
  }

  get isEmpty() {
    return !(this.text || this.attached.length || this.outbox.length);
  }

  saveText() {
    const unsent = [...this.outbox, this];
    const [text, attached] = [unsent.map((one) => one.text).filter(Boolean).join("\n"), unsent.flatMap((one) => one.attached)];
    store(sessionStorage, `draft.${this.key}`, { text, token: unsent[0].token, names: attached.map(({ name }) => name) });
    return attached;
  }

  save() {
    this.shelf.keep(this.key, this.saveText());
  }
}

// Which draft is whose. Versions of a chat share one, and a new chat, whose id is "", takes its own along.
class Drafts {
  constructor() {
    Object.assign(this, { shelf: new Shelf(), byKey: new Map(), keys: stored(sessionStorage, "drafts") ?? {} });
  }

  of(id) {
    if (!Object.hasOwn(this.keys, id)) this.give(id, { key: randomToken() });
    const key = this.keys[id];
    if (!this.byKey.has(key)) this.byKey.set(key, new Draft(key, this.shelf));
    return this.byKey.get(key);
  }

  give(id, draft) {
    draft ? (this.keys[id] = draft.key) : delete this.keys[id];
    store(sessionStorage, "drafts", this.keys);
  }

  drop(id) {
    Object.assign(this.of(id), { text: "", attached: [] }).save();
  }
}
