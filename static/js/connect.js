for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const snippet = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(snippet.textContent);
      button.textContent = "Copied";
    } catch {
      // There is no clipboard on plain HTTP, or without permission.
      getSelection().selectAllChildren(snippet);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
