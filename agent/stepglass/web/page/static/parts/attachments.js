// Files and folders on their way to a message. They stay in the browser until it is sent, so that
// neither a reload nor a restart of the server loses them. One is {name, entries: [{name, file}]}.
const FOLDER_FILES = 5000, UPLOAD_BATCH = 200, SHELF_MS = 86_400_000;
const isHidden = (name) => name.split("/").slice(1).some((part) => part.startsWith("."));
const bytesOf = (entries) => entries.reduce((sum, { file }) => sum + file.size, 0);
const asAttachment = (file) => ({ name: file.name, entries: [{ name: file.name, file }] });
const asFolder = (name, entries) => ({ name: `${name}/`, entries: entries.filter((one) => !isHidden(one.name)) });

async function entriesBelow(entry, found = []) {
  if (entry.isFile) found.push({ name: entry.fullPath.slice(1), file: await new Promise((...then) => entry.file(...then)) });
  else
    for (let reader = entry.createReader(), some; (some = await new Promise((...then) => reader.readEntries(...then))).length; )
      for (const child of some) if (!child.name.startsWith(".") && found.length <= FOLDER_FILES) await entriesBelow(child, found);
  return found;
}

// Of a drop or a paste.
function attachmentsIn({ items }) {
  return Promise.all([...items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? entriesBelow(entry).then((found) => asFolder(entry.name, found)) : asAttachment(item.getAsFile());
  }));
}

function objectionTo({ name, entries }, mostMb) {
  if (!entries.length) return `${name} holds no files.`;
  if (entries.length > FOLDER_FILES) return `${name} has over ${count(FOLDER_FILES)} files. Attach it as a zip.`;
  if (bytesOf(entries) > mostMb * 2 ** 20) return `${name} is over the limit of ${count(mostMb)} MB for an attachment.`;
}

function sifted(attachments, mostMb) {
  const objections = attachments.map((one) => objectionTo(one, mostMb));
  return { taken: attachments.filter((_, index) => !objections[index]), objections: objections.filter(Boolean).join(" ") };
}

function attachmentChip({ name, entries }, remove) {
  const detail = !entries ? "attach it again" : name.endsWith("/") ? `${count(entries.length)} files` : "";
  return make("span", { className: "thumbnail-item", title: name },
    make("span", {}, name), make("small", {}, detail), iconButton("close", `Remove ${name}`, remove));
}

// Uploads them, and gives `send` their paths and names.
async function withUploads(attachments, send, onProgress, signal = new AbortController().signal) {
  const entries = attachments.flatMap((one) => one.entries);
  for (let again = true; ; again = false) {
    await upload(entries, onProgress, signal);
    signal.throwIfAborted();
    try {
      return await send(entries.map(({ path, name }) => ({ path, name })));
    } catch (error) {
      if (error.status !== 410 || !again) throw error;
      for (const entry of entries) delete entry.path; // the server has lost the uploads
    }
  }
}

// Gives each entry its `path` on the server.
async function upload(entries, onProgress, signal) {
  const total = bytesOf(entries) || 1;
  for (let left; (left = entries.filter((one) => !one.path)).length; ) {
    const batch = left.slice(0, UPLOAD_BATCH), form = new FormData(), sending = new XMLHttpRequest();
    for (const { file } of batch) form.append("files", file, "upload");
    sending.upload.onprogress = (event) => onProgress(1 - (bytesOf(left) - bytesOf(batch) * event.loaded / event.total) / total);
    signal.throwIfAborted();
    signal.onabort = () => sending.abort();
    sending.open("POST", "gradio_api/upload");
    await new Promise((done) => ((sending.onloadend = done), sending.send(form)));
    signal.throwIfAborted();
    if (!sending.status) throw new Error("The server is not answering, or a file can no longer be read.");
    if (sending.status !== 200) throw refusal(sending.status, sending.responseText);
    JSON.parse(sending.responseText).forEach((path, index) => (batch[index].path = path));
  }
}

// This tab's attachments in IndexedDB, the only storage that takes files.
class Shelf {
  constructor() {
    store(sessionStorage, "tab", (this.tab = stored(sessionStorage, "tab") ?? randomToken()));
    this.sweep();
  }

  async use(work) {
    const done = (asked) => new Promise((resolve, reject) => Object.assign(asked, { onsuccess: () => resolve(asked.result), onerror: reject }));
    this.database ??= done(Object.assign(indexedDB.open("stepglass"), {
      onupgradeneeded: ({ target }) => target.result.createObjectStore("drafts", { keyPath: "tab" }),
    }));
    return done(work((await this.database).transaction("drafts", "readwrite").objectStore("drafts")));
  }

  keep(key, attachments) {
    const draft = { tab: `${this.tab} ${key}`, at: Date.now(), attachments };
    return this.use((drafts) => (attachments.length ? drafts.put(draft) : drafts.delete(draft.tab))).catch(() => {});
  }

  async take(key) {
    return (await this.use((drafts) => drafts.get(`${this.tab} ${key}`)).catch(() => null))?.attachments ?? [];
  }

  // Drops what closed tabs have left.
  async sweep() {
    for (const { tab, at } of await this.use((drafts) => drafts.getAll()).catch(() => []))
      if (!tab.startsWith(this.tab) && at < Date.now() - SHELF_MS) this.use((drafts) => drafts.delete(tab));
  }
}
