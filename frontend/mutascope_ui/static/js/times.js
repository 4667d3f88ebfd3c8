// Shows times in the reader's own zone. Without scripts they read as UTC.
{
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

  const localise = (part) => {
    for (const time of part.querySelectorAll("time")) {
      time.title = time.textContent;
      time.textContent = format.format(new Date(time.dateTime));
    }
  };

  localise(document);
  document.addEventListener("refreshed", (event) => localise(event.detail));
}
