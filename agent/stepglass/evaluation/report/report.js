// Draws a question's timelines when it is first opened.
const media = JSON.parse(document.getElementById("media").textContent);
document.body.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);

function draw(question) {
  for (const data of question.querySelectorAll(":scope > .sg-steps > script")) {
    const root = data.parentElement;
    new TimelineView(root).apply(JSON.parse(data.textContent));
    for (const name of ["src", "href"])
      for (const node of root.querySelectorAll(`[${name}^="data:,"]`)) {
        const content = media[node.getAttribute(name).slice("data:,".length)];
        content ? node.setAttribute(name, content) : node.removeAttribute(name);
      }
  }
}

function openNamed() {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
}

for (const question of document.querySelectorAll(".question")) question.addEventListener("toggle", () => draw(question));
addEventListener("hashchange", openNamed);
openNamed();
