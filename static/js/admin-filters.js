// On a phone the admin's filters stand above the list, so those that are not in use start folded.
if (matchMedia("(max-width: 767px)").matches) {
  for (const filter of document.querySelectorAll("#changelist-filter details")) {
    filter.open = !filter.querySelector("li:first-child.selected");
  }
}
