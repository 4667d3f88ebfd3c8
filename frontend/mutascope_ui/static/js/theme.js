// Runs before the page is drawn, so that a chosen theme does not flash.
{
  const root = document.documentElement;
  root.classList.add("js");
  try {
    if (localStorage.theme) root.dataset.theme = localStorage.theme;
  } catch {
    // Storage may be off, as in a sandboxed CI artifact.
  }

  addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? usual) === "dark" ? "light" : "dark";
    try {
      // Choosing the system's theme clears the override, so the page follows the system again.
      localStorage.theme = root.dataset.theme === usual ? "" : root.dataset.theme;
    } catch {}
  });
}
