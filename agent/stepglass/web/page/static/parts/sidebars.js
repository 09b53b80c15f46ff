// Gradio's two sidebars. Each lies beside the chat where there is room, and over it where there is not.
class Sidebars {
  constructor() {
    this.bars = [["#history", "Conversations", 900], ["#workbench", "Workbench", 1250]].map(([selector, label, width]) => {
      const bar = { node: $(selector), toggle: $(`${selector} .toggle-button`), fits: matchMedia(`(min-width: ${width}px)`) };
      bar.toggle.ariaLabel = bar.toggle.title = label;
      const mark = () => {
        bar.toggle.ariaExpanded = String(this.isOpen(bar));
        $("#views").classList.toggle(`beside-${bar.node.id}`, this.isOpen(bar));
        // Gradio's rules for it pad the wrong side, and their :has() makes each new step restyle all others.
        $(".sidebar-parent")?.classList.remove("sidebar-parent");
      };
      new MutationObserver(mark).observe(bar.node, { attributeFilter: ["class"] });
      mark();
      bar.fits.onchange = () => this.set(bar, bar.fits.matches);
      this.set(bar, bar.fits.matches);
      return bar;
    });
    $("#views").addEventListener("pointerdown", () => this.uncover());
    addEventListener("keydown", (event) => void (event.key === "Escape" && !$("dialog[open]") && this.uncover()));
  }

  isOpen({ node }) {
    return node.classList.contains("open");
  }

  set(bar, open) {
    if (this.isOpen(bar) !== open) bar.toggle.click();
  }

  uncover() {
    for (const bar of this.bars) if (!bar.fits.matches) this.set(bar, false);
  }
}
