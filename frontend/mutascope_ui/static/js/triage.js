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

  // Under a filter by mark, a survivor leaves the list when it is marked. Its neighbour then takes the focus.
  const placeAfter = (form) => {
    const last = [...ticked()].at(-1)?.closest(".mutant");
    if (!last?.id) return location.hash;
    if (!form.hasAttribute("data-may-remove")) return `#${encodeURIComponent(last.id)}`;
    const mutants = [...document.querySelectorAll(".mutant")];
    const place = mutants.indexOf(last);
    const nearestFirst = [...mutants.slice(place), ...mutants.slice(0, place).reverse()];
    const neighbour = nearestFirst.find((each) => !each.querySelector(".pick:checked"));
    return neighbour ? `#${encodeURIComponent(neighbour.id)}` : "#first";
  };

  document.addEventListener("submit", (event) => {
    if (!event.target.matches("[data-keeps-place]")) return;
    const { back } = event.target.elements;
    back.value = back.value.split("#")[0] + placeAfter(event.target);
  });

  // Drop `triaged` from the URL, so that a reload or a shared link does not repeat the undo notice.
  const address = new URL(location);
  if (address.searchParams.has("triaged")) {
    address.searchParams.delete("triaged");
    addEventListener("load", () => history.replaceState(null, "", address));
  }
}
