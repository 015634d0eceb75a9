// What a person has typed or chosen on a card, or in the bar for ticked rows, and not yet sent.
function isChanged(field) {
  if (field.matches("[type=radio], [type=checkbox]")) return field.checked !== field.defaultChecked;
  if (!field.matches("select")) return field.value !== field.defaultValue;
  return field.value !== (field.querySelector("[selected]") ?? field.options[0]).value;
}

export const hasDraft = (element) =>
  Boolean(element) &&
  [...element.querySelectorAll("input, textarea, .decide select")].some(isChanged);

addEventListener("beforeunload", (event) => {
  if ([...document.querySelectorAll(".card, #bulk")].some(hasDraft)) event.preventDefault();
});
