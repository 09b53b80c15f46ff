// Two repairs to Gradio's components in the Evaluate tab. Gradio gives `element`.
const tab = element.closest("#evaluate");

// Any key opens a dropdown's list, and Tab then moves into the list instead of closing it.
tab.addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || !event.target.matches("[role=combobox]")) return;
  event.stopPropagation();
  for (const list of tab.querySelectorAll(".options, [role=listbox]")) list.tabIndex = -1;
}, true);

// Voice control finds a button by its words, which the upload box's label leaves out.
function unlabel() {
  for (const box of tab.querySelectorAll(".upload-container[aria-label]")) box.removeAttribute("aria-label");
}
new MutationObserver(unlabel).observe(tab, { childList: true, subtree: true });
unlabel();
