// Uploads the files that are dropped on a page or chosen in its file input.
{
  const target = document.querySelector("#drop");
  const status = document.querySelector("#sending");

  const line = (text, url, label) => {
    const row = Object.assign(document.createElement("p"), { textContent: `${text} ` });
    if (url) row.append(Object.assign(document.createElement("a"), { href: url, textContent: label }));
    return row;
  };

  const say = (rows, hasFailed) => {
    status.replaceChildren(...rows);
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

  const outcome = ({ name, answer }) => {
    if (answer.error) return line(`${name} was not stored. ${answer.error.message}`);
    if (answer.message) return line(answer.message);
    const words = answer.repeat ? `${name} was uploaded before, so nothing has changed.` : `${name} was stored.`;
    return line(words, answer.url, answer.run ? `Open run ${answer.run}` : "See it");
  };

  const send = async (files) => {
    let run = target.dataset.run;
    const results = [];
    for (const file of [...files].sort((one, other) => isAttachment(one) - isAttachment(other))) {
      say([...results.map(outcome), line(`Sending ${file.name}…`)]);
      const unsent = { error: { message: "It could not be sent. A folder must be zipped first." } };
      const answer = await post(file, run ? [["near", run]] : []).catch(() => unsent);
      results.push({ name: file.name, answer });
      // The test results of a refused report do not belong to the run whose page this is.
      if (answer.run || (!isAttachment(file) && run === target.dataset.run)) run = answer.run;
    }
    const answers = results.map((each) => each.answer);
    const isOneNewRun = answers.every((each) => each.url && each.url === answers[0].url && !each.repeat);
    if (answers.length && isOneNewRun) location.href = answers[0].url;
    else if (answers.length) say(results.map(outcome), answers.some((each) => each.error));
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
