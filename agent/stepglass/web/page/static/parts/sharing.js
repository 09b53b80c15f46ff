// The dialog that makes, lists and revokes read-only links.
class Sharing {
  constructor(page) {
    this.dialog = $("#sharing");
    this.alert = $(".sg-alert", this.dialog);
    const form = $("form", this.dialog);
    $("#share").onclick = () => waiting($("#share"), $("#trouble"), async () => {
      [this.id, this.alert.textContent] = [page.chat.id, ""];
      form.reset();
      await this.refresh();
      this.dialog.showModal();
    });
    onSubmit(form, this.alert, async () => {
      await call("POST", `${this.id}/links`, { steps: Boolean(form.elements.steps.value) });
      await this.refresh();
      $("li input", this.dialog).select();
    });
  }

  async refresh() {
    const { title, audience, address, links } = await get(`${this.id}/links`);
    [$("#audience").textContent, $("#shared-title").textContent] = [audience, title];
    $("ul", this.dialog).replaceChildren(...links.map(({ token, steps, created }) => {
      const value = new URL(address + token, location).href;
      const copy = make("button", { onclick: () => copyText(copy, value) }, "Copy");
      const onclick = () => waiting(revoke, this.alert, () => call("DELETE", `${this.id}/links/${token}`).then(() => this.refresh()));
      const revoke = make("button", { onclick }, "Revoke");
      const made = new Date(created * 1000).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
      return make("li", {}, make("small", {}, `${steps ? "With" : "Without"} the steps · ${made}`),
        make("div", { className: "sg-row" }, make("input", { value, readOnly: true, ariaLabel: "Link" }), copy, revoke));
    }));
  }
}
