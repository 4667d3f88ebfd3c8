// Small conveniences: copying, folding the tree, and filters that apply at once.
{
  // Over plain HTTP there is no clipboard, so the code is only selected.
  const copy = async (button) => {
    const code = button.parentElement.querySelector("code");
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  };

  const fold = (button) => {
    button.ariaExpanded = button.ariaExpanded === "false";
    let shut = Infinity;
    for (const row of button.closest("tbody").rows) {
      const depth = Number(row.dataset.depth);
      row.hidden = depth > shut;
      if (!row.hidden) shut = row.querySelector('[aria-expanded="false"]') ? depth : Infinity;
    }
  };

  const actions = {
    ".copy": copy,
    "button.fold": fold,
    "[data-deselect]": () => document.querySelectorAll(".pick:checked").forEach((box) => box.click()),
    "[data-back]": () => history.back(),
    "[data-dismiss]": (button) => button.closest(".toast").remove(),
  };

  document.addEventListener("click", (event) => {
    for (const [selector, act] of Object.entries(actions)) {
      const button = event.target.closest(selector);
      if (button) act(button);
    }
  });

  document.addEventListener("change", (event) => {
    if (event.target.matches("[data-auto] select")) event.target.form.requestSubmit();
  });

  // Leave empty filters out of the URL, which users may share.
  document.addEventListener("formdata", (event) => {
    if (event.target.method !== "get") return;
    for (const [name, value] of [...event.formData]) if (!value) event.formData.delete(name);
  });

  const tab = document.querySelector(".tabs [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft + tab.offsetWidth / 2 - innerWidth / 2;
}
