// Uploads the files that are dropped on a page or chosen in its file input.
{
  const target = document.querySelector("#drop");
  const status = document.querySelector("#sending");

  const say = (text, hasFailed) => {
    status.textContent = text;
    status.hidden = false;
    status.classList.toggle("failed", Boolean(hasFailed));
  };

  const post = async (file, more) => {
    const labels = [...document.querySelectorAll("#labels input")].map((input) => [input.name, input.value]);
    const answer = await fetch(`${target.dataset.url}?${new URLSearchParams([...labels, ...more])}`, {
      method: "POST",
      body: file,
      headers: { Accept: "application/json", "X-CSRF-Token": target.dataset.csrf },
    });
    return answer.json().catch(() => ({ error: { message: `The server answered ${answer.status}.` } }));
  };

  // Test results and coverage attach to a run, so they go last.
  const isAttachment = (file) => /junit|coverage|\.xml$/i.test(file.name);

  const send = async (files) => {
    let run = target.dataset.run;
    let answer = {};
    for (const file of [...files].sort((one, other) => isAttachment(one) - isAttachment(other))) {
      say(`Sending ${file.name}…`);
      try {
        answer = await post(file, run ? [["near", run]] : []);
      } catch {
        answer = { error: { message: "It could not be sent. A folder must be zipped first." } };
      }
      if (answer.error) return say(`${file.name}: ${answer.error.message}`, true);
      run = answer.run;
    }
    if (answer.url) location.href = answer.url;
    else if (answer.message) say(answer.message);
  };

  if (target) {
    const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
    let timer;
    document.addEventListener("dragover", (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      target.hidden = false;
      // Browsers do not always fire `dragleave`.
      clearTimeout(timer);
      timer = setTimeout(() => (target.hidden = true), 400);
    });
    document.addEventListener("drop", (event) => {
      if (!hasFiles(event)) return;
      event.preventDefault();
      target.hidden = true;
      send(event.dataTransfer.files);
    });
    document.addEventListener("change", async (event) => {
      if (!event.target.matches("[data-send]")) return;
      await send(event.target.files);
      event.target.value = "";
    });
    status.addEventListener("click", () => (status.hidden = true));
  }
}
