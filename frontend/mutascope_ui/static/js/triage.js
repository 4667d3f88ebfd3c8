// Counts the ticked survivors, and returns to the last of them after a form is submitted.
{
  const ticked = () => document.querySelectorAll(".pick:checked");

  const count = () => {
    const form = document.querySelector("#triage");
    if (!form) return;
    if (!ticked().length && form.elements.all) form.elements.all.checked = false;
    form.querySelector("output").value = form.elements.all?.checked ? "" : `${ticked().length} selected`;
  };

  document.addEventListener("change", count);
  addEventListener("pageshow", count);

  document.addEventListener("submit", (event) => {
    if (!event.target.matches("[data-keeps-place]")) return;
    const id = [...ticked()].at(-1)?.closest(".mutant")?.id;
    const { back } = event.target.elements;
    back.value = back.value.split("#")[0] + (id ? `#${encodeURIComponent(id)}` : location.hash);
  });

  // Drop `triaged` from the URL, so that a reload or a shared link does not repeat the undo notice.
  const address = new URL(location);
  if (address.searchParams.has("triaged")) {
    address.searchParams.delete("triaged");
    addEventListener("load", () => history.replaceState(null, "", address));
  }
}
