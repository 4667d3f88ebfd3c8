// Keeps the part of the page marked `data-live` current, until the server's copy loses that mark.
const PAUSE = 2000;

// A swap would take away the reader's selection or place.
const isInUse = (part) =>
  part.matches(":active") || part.querySelector(":focus-visible") || !document.getSelection().isCollapsed;

async function refresh() {
  const part = document.querySelector("[data-live]");
  if (!part) return;
  if (!document.hidden && !isInUse(part)) {
    try {
      const answer = await fetch(location.href);
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const fresh = page.getElementById(part.id);
      if (!fresh && answer.status < 500) return;
      if (fresh && !isInUse(part)) {
        part.replaceWith(fresh);
        document.dispatchEvent(new CustomEvent("refreshed", { detail: fresh }));
      }
    } catch {
      // The server may be restarting.
    }
  }
  setTimeout(refresh, PAUSE);
}

setTimeout(refresh, PAUSE);
