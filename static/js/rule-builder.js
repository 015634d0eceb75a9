// Adds and removes the builder's rows. The server writes the rule from them.
const form = document.getElementById("builder");

form.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-adds], [data-removes]");
  if (!button) return;
  const section = button.closest("[data-rows]");
  if (button.matches("[data-adds]")) {
    const rows = section.querySelector("ul");
    rows.append(section.querySelector("template").content.cloneNode(true));
    rows.lastElementChild.querySelector("input, select").focus();
  } else {
    button.closest("li").remove();
    section.querySelector("[data-adds]").focus();
    form.dispatchEvent(new Event("input"));
  }
});

// A dry run says nothing about a rule that has changed since.
form.addEventListener("input", () => document.getElementById("outcome").replaceChildren());
