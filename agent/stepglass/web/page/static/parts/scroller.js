// Keeps the timeline's end in view, unless the reader has left it.
class Scroller {
  constructor() {
    const [node, steps] = [(this.node = $(".sg-scroller")), $(".sg-scroller > .sg-steps")];
    this.atEnd = true;
    let lastTop = 0;
    node.addEventListener("scroll", () => {
      const nearEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 4;
      if (nearEnd || node.scrollTop < lastTop) this.atEnd = nearEnd;
      lastTop = node.scrollTop;
    }, { passive: true });
    node.addEventListener("wheel", (event) => event.deltaY < 0 && node.scrollTop && (this.atEnd = false), { passive: true });
    const keepAtEnd = new ResizeObserver(() => {
      if (!this.atEnd) return;
      // An answer that is taller than the view is read from its start.
      const last = steps.lastElementChild;
      node.scrollTop = last?.matches(".sg-answer") ? last.offsetTop - 10 : node.scrollHeight;
      lastTop = node.scrollTop;
    });
    for (const watched of [node, steps]) keepAtEnd.observe(watched);
  }

  // For a change above `anchor`, which is to stay where it is. Safari would not see to that itself.
  holding(anchor, change) {
    const top = anchor?.getBoundingClientRect().top;
    change();
    if (anchor) this.node.scrollTop += anchor.getBoundingClientRect().top - top;
  }
}
