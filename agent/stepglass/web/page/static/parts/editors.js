// Editing a step's code or a message in place. What is typed there outlasts a reload.
const EDITORS = {
  edit: { label: "Code", submit: "Run as a new version", field: "code" },
  amend: { label: "Code", submit: "Run edited", field: "code" },
  reword: { label: "Edited message", submit: "Save and send", field: "text" },
};

class Editors {
  constructor(chat) {
    this.chat = chat;
  }

  get drafts() {
    return stored(sessionStorage, `edits.${this.chat.id}`) ?? {};
  }

  keep(step, draft) {
    store(sessionStorage, `edits.${this.chat.id}`, { ...this.drafts, [step]: draft });
  }

  reopen() {
    for (const [step, { action, value }] of Object.entries(this.drafts)) {
      const button = $(`[data-do="${action}"][data-step="${step}"]`, this.chat.view.root);
      if (button) this.open(action, Number(step), value);
    }
  }

  open(action, step, draft) {
    const { label, submit, field } = EDITORS[action];
    const home = this.chat.view.slots.get(field === "code" ? `${step}.source` : `${step}`);
    if ($("textarea", home)) return;
    const value = draft ?? $("code, .words", home).textContent;
    const area = make("textarea", { value, rows: Math.min(value.split("\n").length + 1, 24), spellcheck: field === "text", ariaLabel: label });
    const close = () => (this.keep(step, undefined), editor.remove());
    const run = make("button", { className: "primary", onclick: () => this.chat.act({ do: action, step, [field]: area.value }, run, close) }, submit);
    const editor = make("div", { className: "sg-editor" }, area, run, make("button", { onclick: close }, "Cancel"));
    area.oninput = () => this.keep(step, { action, value: area.value });
    area.onkeydown = (event) => void (isEnter(event) && (event.ctrlKey || event.metaKey) && run.click());
    home.append(editor);
    if (draft === undefined) area.focus();
    else home.closest("details")?.setAttribute("open", "");
  }
}
