// Polls the server to refresh the `data-live` element, until it comes back without that attribute.
{
  const PAUSE = 2000;
  let last;

  // Replacing the element would lose the user's selection or unsaved input.
  const isInUse = (part) =>
    part.matches(":active") ||
    part.querySelector(":is(input, select, button, summary, a):focus-visible, .pick:checked") ||
    !document.getSelection().isCollapsed;

  const unfolded = (part) => [...part.querySelectorAll("details[open]")];
  const nameOf = (details) => `${details.closest("[id]").id} ${details.firstElementChild.textContent}`;

  const swap = (part, fresh) => {
    const open = new Set(unfolded(part).map(nameOf));
    const shut = new Set([...part.querySelectorAll('.fold[aria-expanded="false"]')].map((each) => each.ariaLabel));
    const focused = document.activeElement?.closest(".mutant")?.id;
    fresh.append(...part.querySelectorAll(".toast:not(.bulk)"));
    part.replaceWith(fresh);
    for (const details of fresh.querySelectorAll("details")) details.open ||= open.has(nameOf(details));
    for (const button of fresh.querySelectorAll("button.fold")) if (shut.has(button.ariaLabel)) button.click();
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    document.dispatchEvent(new CustomEvent("refreshed", { detail: fresh }));
  };

  const refresh = async () => {
    const part = document.querySelector("[data-live]");
    if (!part) return;
    if (!document.hidden && !isInUse(part)) {
      try {
        const answer = await fetch(location.href);
        const text = await answer.text();
        const fresh = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
        if (answer.redirected || (!answer.ok && answer.status < 500)) return;
        if (answer.ok && fresh && text !== last && !isInUse(part)) {
          last = text;
          swap(part, fresh);
        }
      } catch {
        // The server may be restarting.
      }
    }
    setTimeout(refresh, PAUSE);
  };

  setTimeout(refresh, PAUSE);
}
