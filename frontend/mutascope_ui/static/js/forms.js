// Keeps a form from being sent twice, and the Back button from showing a page as it used to be.
{
  // Long enough for a double click. After it, a form whose answer never came can be sent again.
  const PAUSE = 3000;
  const sent = new WeakMap();

  document.addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (event.timeStamp - sent.get(event.target) < PAUSE) event.preventDefault();
    else sent.set(event.target, event.timeStamp);
  });

  addEventListener("pageshow", (event) => event.persisted && location.reload());
}
