// Forms on the thread pages.

// A [data-when="name=value"] is shown while its form's field has that value. What it holds
// with hx-trigger="shown" is fetched then.
function showChosen(form) {
  for (const section of form.querySelectorAll("[data-when]")) {
    const [name, value] = section.dataset.when.split("=");
    section.hidden = form.elements[name].value !== value;
  }
  const shown = (selector) => form.querySelector(`${selector}:not([hidden], [hidden] *)`);
  form.querySelector(".btn-primary").disabled = Boolean(shown("[data-dead-end]"));
  shown("[hx-trigger=shown]")?.dispatchEvent(new Event("shown"));
}

for (const form of document.querySelectorAll("form:has([data-when])")) {
  form.addEventListener("change", () => showChosen(form));
  form.addEventListener("htmx:load", () => showChosen(form));
  addEventListener("pageshow", () => showChosen(form));
  showChosen(form);
}

document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  const inTextBox = target.matches(":is(textarea, input[type=text]):not(.card *)");
  if (key === "Enter" && (ctrlKey || metaKey) && inTextBox) {
    target.form?.querySelector(".btn-primary")?.click();
  }
});

// After Back, a browser may put back what was typed for the next search, above this one's matches.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.querySelector(".thread-search")?.reset();
});

// Not scrollIntoView, which would move the page as well as the list.
const picked = document.querySelector(".picker [aria-current]");
if (picked)
  picked.parentElement.scrollTop = picked.offsetTop - picked.parentElement.clientHeight / 2;
