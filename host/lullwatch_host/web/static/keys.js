// The keys work anywhere outside a text field, and each has a button for those who have no keys.

/** `actions` are by the `data-key` of their buttons, and take the card that was last used. */
export function bindKeys(actions) {
  let card = null;
  for (const use of ["pointerdown", "focusin"]) {
    addEventListener(use, ({ target }) => (card = target.closest?.(".card") ?? null));
  }
  const isOurs = (event) => actions[event.key] && !event.target.matches("input:not([type=radio])")
    && !(event.altKey || event.ctrlKey || event.metaKey);

  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.type === "radio") chooseNext(event.target);
    if (!isOurs(event)) return;
    event.preventDefault();
    actions[event.key](card);
  });
  // Or Space would also press the button that has the focus.
  addEventListener("keyup", (event) => isOurs(event) && event.preventDefault());

  for (const button of document.querySelectorAll("[data-key]")) {
    button.onclick = () => actions[button.dataset.key](button.closest(".card"));
  }
}

/** The arrows are taken, so Enter moves through a group of choices. */
function chooseNext(radio) {
  const group = [...document.getElementsByName(radio.name)];
  const next = group[(group.findIndex((one) => one.checked) + 1) % group.length];
  next.focus();
  next.click();
}
