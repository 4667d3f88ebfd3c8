// Explains the dashboard's words in the help dialog.
{
  const WORDS = {
    "Mutant": "A copy of your code with one small bug put in, such as + in place of −. The kind of change is its operator.",
    "Killed": "A test failed or timed out on the mutant, so your tests would catch this bug.",
    "Survivor": "A mutant that no test noticed. It is not covered if no test even runs its code.",
    "Verdict": "Whether a mutant was killed or survived. One without a verdict does not count in the score.",
    "Score": "The share of the tested mutants that were killed, rounded down.",
    "Cause": "Why a survivor was not noticed. Its next step says what would kill it.",
    "Triage": "Marking a survivor as equivalent (no test can kill it), accepted (not worth a test) or to fix. A mark is outdated once its function changes.",
    "Fix": "A patch with tests that Mutascope wrote. It does not change your source. Each test, a remedy, is proven to kill survivors.",
    "Finding": "A weakness in a test, such as an assertion that cannot fail.",
    "Golden case": "A comparison of a function's output with stored values, within a tolerance.",
    "Optimizer check": "A ready-made test of an optimizer, a scheduler, a loss scaler or a weight averager.",
    "Run": "The stored results of testing one state of the code. In a comparison, the older run is the base and the newer one the head.",
    "Job": "A run that the server's workers make for you. They split it into parts, called shards.",
    "Gate": "A condition that a pull request must meet, or its check fails.",
  };

  const element = (name, textContent) => Object.assign(document.createElement(name), { textContent });

  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-help]")) return;
    const entries = Object.entries(WORDS).flatMap(([word, meaning]) => [element("dt", word), element("dd", meaning)]);
    document.querySelector("#words").replaceChildren(...entries);
    document.querySelector("#help").showModal();
  });
}
