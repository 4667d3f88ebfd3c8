// j and k step through the mutants of the file page.
const mutants = [...document.querySelectorAll(".mutant")];
const top = (mutant) => mutant.getBoundingClientRect().top;

function neighbour(step) {
  const current = document.activeElement?.closest(".mutant");
  if (current && top(current) >= 0 && top(current) < innerHeight) {
    return mutants[mutants.indexOf(current) + step];
  }
  return step > 0 ? mutants.find((each) => top(each) >= 0) : mutants.findLast((each) => top(each) < 0);
}

document.addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  const next = step && !event.ctrlKey && !event.metaKey && !event.altKey && neighbour(step);
  if (next) {
    location.replace(next.querySelector(".id").hash);
  }
});

document.querySelector(".keys")?.removeAttribute("hidden");
