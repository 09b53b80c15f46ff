// Adding a Gradio app's endpoints to a chat. What is added is what was listed, whatever the box holds now.
class Spaces {
  constructor(page) {
    this.page = page;
    this.alert = $("#spaces .sg-alert");
    const [look, found] = [$("#look"), $("#found")];
    const { address } = look.elements;
    let listed;
    address.oninput = () => (found.hidden = true);
    onSubmit(look, this.alert, async () => {
      found.hidden = true;
      listed = await call("POST", "spaces/look", { id: page.chat.id, address: address.value });
      $("h2", found).textContent = listed.address;
      $("#endpoints").replaceChildren(...Object.entries(listed.functions).map(([value, signature]) =>
        make("label", {}, make("input", { type: "checkbox", checked: true, value }), make("span", {}, signature))));
      found.hidden = false;
    });
    onSubmit(found, this.alert, async () => {
      const { chat } = page;
      const functions = [...found.querySelectorAll(":checked")].map((box) => box.value);
      page.started(chat, await call("POST", "spaces", { ...(await page.settings.of(chat)), ...listed, functions }));
      found.hidden = true;
      await page.settings.refresh();
    });
  }

  draw(spaces) {
    const { chat, settings } = this.page;
    const rows = spaces.map(({ name, address, functions }) => {
      const remove = iconButton("close", `Remove ${address}`, () =>
        waiting(remove, this.alert, () => call("DELETE", `${chat.id}/spaces/${name}`).then(() => settings.refresh())));
      return make("div", { className: "sg-row" }, make("span", {}, address, make("br"), make("small", {}, functions.join(", "))), remove);
    });
    $("#added").replaceChildren(...(rows.length ? [make("h2", {}, "Added to this chat"), ...rows] : []));
  }
}
