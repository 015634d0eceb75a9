// What every signed-in page does.
import "./feedback.js";
import "./folds.js";
import "./keys.js";
import "./live.js";
import "./notify.js";
import "./times.js";

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (menu !== except) menu.open = false;
  }
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest(".menu"));
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
});
// A double click would send a form twice, and only the first reply shows a new token.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.form?.method === "post") {
    event.preventDefault();
  }
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") closeMenus();
});
document.addEventListener("change", ({ target }) => {
  target.closest("form[data-autosubmit]")?.requestSubmit();
});
// After Back, a browser would refill these with what was chosen last, above the earlier list.
for (const form of document.querySelectorAll("form.filters, form[data-autosubmit]")) {
  form.autocomplete = "off";
  addEventListener("pageshow", ({ persisted }) => persisted && form.reset());
}
document.addEventListener(
  "submit",
  (event) => {
    const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (question && !confirm(question)) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);
