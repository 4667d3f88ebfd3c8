// Keyboard shortcuts. An element with `data-key` is clicked or focused by that key.
{
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const isInView = (mutant) => {
    const { top, bottom } = mutant.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  };

  const current = () => {
    const mutant = document.activeElement?.closest(".mutant") ?? (all(".mutant").length === 1 && one(".mutant"));
    return mutant && isInView(mutant) ? mutant : null;
  };

  const visit = (mutant) => {
    if (mutant.id) history.replaceState(null, "", `#${encodeURIComponent(mutant.id)}`);
    mutant.focus({ preventScroll: true });
    mutant.scrollIntoView();
  };

  const step = (by) => {
    const mutants = all(".mutant");
    const here = document.activeElement?.closest(".mutant");
    const isBelow = (mutant) => mutant.getBoundingClientRect().top >= 0;
    const nearest = by > 0 ? mutants.find(isBelow) : mutants.findLast((each) => !isBelow(each));
    const next = here && isInView(here) ? mutants[mutants.indexOf(here) + by] : nearest;
    const links = by > 0 ? ["[rel=next]", "[data-onward], a[data-key=j]"] : ["[rel=prev]", "[data-backward]"];
    const link = links.map(one).find(Boolean);
    if (next) visit(next);
    else if (link?.href) location.href = `${link.href.split("#")[0]}#${by > 0 ? "first" : "last"}`;
  };

  const pick = (isOn) => {
    const box = current()?.querySelector(".pick");
    if (box && box.checked !== isOn) box.click();
  };

  // Acts on the ticked mutants. If there are none, it first ticks the one in focus.
  const withChoice = (act) => () => {
    if (!one(".pick:checked")) pick(true);
    if (one(".pick:checked")) act(one("#triage"));
  };
  const mark = (state) => withChoice((form) => form.querySelector(`[value=${state}]`)?.click());

  const help = one("#help");
  const keys = {
    j: () => step(1),
    k: () => step(-1),
    o: () => current()?.querySelector("a.id")?.click(),
    x: () => pick(),
    e: mark("equivalent"),
    a: mark("accepted"),
    f: mark("to-fix"),
    t: withChoice((form) => form.elements.note?.focus()),
  };

  // Single-key shortcuts interfere with speech input, so they can be switched off.
  const box = one("#keys-on");
  try {
    box.checked = !localStorage.withoutKeys;
    box.addEventListener("change", () => (localStorage.withoutKeys = box.checked ? "" : "yes"));
  } catch {}

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    if (event.key === "Escape") {
      if (event.target.matches("input")) event.target.blur();
      one("[data-deselect]")?.click();
    }
    if (!box.checked || event.target.matches("input:not([type=checkbox]), select, textarea")) return;
    const element = all("[data-key]").find((each) => each.dataset.key === event.key);
    if (Object.hasOwn(keys, event.key)) keys[event.key]();
    else if (element) element.matches("input") ? element.select() : element.click();
    else return;
    if (element?.matches("input")) element.focus();
    event.preventDefault();
  });

  const mutants = all(".mutant");
  const start = { "#first": mutants[0], "#last": mutants.at(-1) }[location.hash];
  if (start) visit(start);
}
