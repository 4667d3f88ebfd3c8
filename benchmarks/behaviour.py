"""Record what Mutascope does as plain text, to show that a change to the code has not altered it.

    python -m benchmarks.behaviour record FOLDER [--parts PART...] [--projects NAME... | --all]
    python -m benchmarks.behaviour compare BEFORE AFTER

The parts:

    help      every command's --help, and the output of `mutascope operators`
    server    the OpenAPI document, the API's answers and the pages' text, from the databases in tests/samples
    mutants   the id, place, edit and triage anchor of every mutant of the corpus and of tests/cases
    verdicts  each mutant's verdict and cause; this part takes minutes

Mutascope is only used through its commands and HTTP, so this file also works in an older checkout.
"""

import argparse
import contextlib
import difflib
import html
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from benchmarks import corpus

TESTS = Path(__file__).parents[1] / "tests"
CASES = {path.parent.name: json.loads(path.read_text()) for path in sorted(TESTS.glob("cases/*/case.json"))}
PROJECTS = [*corpus.WORKLOADS, *CASES]
#: Left out of `verdicts` by default, since they are slow, need more packages or read uninitialised memory.
SKIPPED_BY_DEFAULT = {"splines", "madgrad", "layers", "inductor_cache", "torch_compile", "torch_distributed"}
DOWNLOADS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mutascope-corpus")
COMMAND = [sys.executable, "-m", "mutascope"]
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("MUTASCOPE", "PYTEST"))
}
#: Text that differs between two records of the same code.
VOLATILE = {r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*": "<time>", r"127\.0\.0\.1:\d+": "<server>"}

#: The name of each file of a record, with its text.
Files = Iterator[tuple[str, str]]


def mutascope(*arguments: str, cwd: Path | None = None, **variables: str) -> str:
    environment = ENVIRONMENT | {"COLUMNS": "100"} | variables
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(
            f"`mutascope {' '.join(arguments)[:200]}` failed in {cwd}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def help_texts(*command: str) -> Files:
    text = mutascope(*command, "--help")
    yield "-".join(("mutascope", *command)), text
    for name in re.findall(r"^  (\S+)", text.partition("\nCommands:\n")[2], re.MULTILINE):
        yield from help_texts(*command, name)
    if not command:
        yield "operators", mutascope("operators")


def prepare_project(name: str, folder: Path) -> list[str]:
    """Copy a case or a workload of the corpus into the folder, and return its --mutate arguments."""
    source = TESTS / "cases" / name if name in CASES else DOWNLOADS / name
    if not source.exists():
        corpus.unpack(corpus.WORKLOADS[name], source)
    shutil.copytree(source, folder)
    return [f"--mutate={glob}" for glob in (CASES | corpus.WORKLOADS)[name]["mutate"]]


def mutants_of(report: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each mutant with a label that has its file, position, id and operator."""
    for path, file in report["files"].items():
        for mutant in file["mutants"]:
            start, end = (
                "{line:04}:{column:03}".format(**mutant["location"][key]) for key in ("start", "end")
            )
            yield f"{path}:{start}-{end} {mutant['id']} {mutant['mutatorName']}", mutant


def mutants(name: str, folder: Path) -> str:
    path = folder / ".mutascope/runs/listed.json"
    selection = prepare_project(name, folder)
    path.parent.mkdir(parents=True)
    mutascope("list", *selection, f"--report={path}", cwd=folder)
    report = json.loads(path.read_bytes())
    found = dict(mutants_of(report))
    rows = {label: f"{label} {mutant['status']} {mutant['replacement']!r}" for label, mutant in found.items()}

    # Only a survivor can be marked, and only a mark shows the anchor.
    for mutant in found.values():
        mutant["status"] = "Survived"
    del report["mutascope"]["counts"]
    path.write_text(json.dumps(report))
    mutascope("triage", "--as=accepted", *(mutant["id"] for mutant in found.values()), cwd=folder)
    marks = json.loads((folder / "mutascope-triage.json").read_bytes())["marks"]
    anchors = {mark["mutant"]: mark["anchor"] for mark in marks}
    return "\n".join(sorted(f"{row} {anchors.get(found[label]['id'])}" for label, row in rows.items()))


def verdicts(name: str, folder: Path) -> str:
    path = folder.with_suffix(".json")
    arguments = [*prepare_project(name, folder), f"--python={sys.executable}", f"--report={path}", "--jobs=2"]
    if name in CASES:
        arguments += ["--timeout=2", "--max-memory=2G"]
    else:
        arguments += ["--", *corpus.pytest_arguments(corpus.WORKLOADS[name])]
    # `make test` installs the packages that single cases need. The others run without pytest plugins.
    needs = [Path(sys.prefix, "extras", need) for need in CASES.get(name, {}).get("needs", ())]
    extras = os.pathsep.join(str(need) for need in needs if need.is_dir())
    variables = {"PYTHONPATH": extras} if extras else {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    mutascope("run", *arguments, cwd=folder, **variables)
    report = json.loads(path.read_bytes())
    rows = (
        f"{label} {mutant['status']} {mutant['mutascope'].get('cause', '-')}"
        for label, mutant in mutants_of(report)
    )
    return "\n".join(sorted(rows))


@contextlib.contextmanager
def serve(dump: Path, folder: Path) -> Iterator[httpx.Client]:
    folder.mkdir()
    with contextlib.closing(sqlite3.connect(folder / "store.db")) as database:
        database.executescript(dump.read_text())
    environment = ENVIRONMENT | {"MUTASCOPE_DATABASE_URL": f"sqlite:///{folder}/store.db"}
    command = [*COMMAND, "serve", "--port=0", "--no-worker"]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline() if server.stdout else "")
            if not address:
                raise SystemExit(f"The server did not start on {dump}.")
            # The server drops a connection after an error, which would end the record early.
            headers = {"Connection": "close"}
            with httpx.Client(base_url=address[0], headers=headers, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.terminate()


def text_of(response: httpx.Response) -> str:
    text, kind = response.text, response.headers.get("content-type", "")
    if "json" in kind:
        text = json.dumps(response.json(), indent=1, sort_keys=True, ensure_ascii=False)
    elif "html" in kind:
        # Inline tags vanish, so that the colouring of code does not count.
        text = re.sub(r"</?(?:span|code|mark|a|b|i|q|ins|del|wbr|time)\b[^>]*>", "", text)
        lines = (" ".join(html.unescape(line).split()) for line in re.split(r"<[^>]*>", text))
        text = "\n".join(filter(None, lines))
    for pattern, replacement in VOLATILE.items():
        text = re.sub(pattern, replacement, text)
    return f"=== {response.url.raw_path.decode()} {response.status_code}\n{text}\n"


def pages(client: httpx.Client) -> str:
    """Follow the links from the front page. Of those with a query, take one for each path and parameter."""
    texts, seen, queue = {}, {"/"}, ["/"]
    for address in queue:
        response = client.get(address)
        texts[address] = text_of(response)
        for link in map(html.unescape, re.findall(r'<a\b[^>]*\bhref="([/?][^"#]*)', response.text)):
            target = response.url.join(link)
            key = " ".join((target.path, *sorted(target.params)[:1]))
            if key not in seen and target.host == response.url.host and not target.path.startswith("/api/"):
                seen.add(key)
                queue.append(target.raw_path.decode())
    return "".join(texts[address] for address in sorted(texts))


def api_answers(client: httpx.Client, routes: dict[str, Any]) -> str:
    """Ask each GET route of the API about the first few runs, jobs and pull requests."""
    addresses = set()
    for route in routes:
        if "get" in routes[route] and route.startswith("/api/"):
            address = route.replace("{name}", "demo").replace("{base}", "1")
            addresses |= {re.sub(r"\{\w+\}", str(number), address) for number in range(1, 6)}
    return "".join(text_of(client.get(address)) for address in sorted(addresses))


def server_texts(scratch: Path) -> Files:
    for dump in sorted(TESTS.glob("samples/*/store.sql")):
        name = dump.parent.name
        with serve(dump, scratch / name) as client:
            document = client.get("/api/v1/openapi.json").raise_for_status()
            yield "openapi", text_of(document)
            yield f"{name}-pages", pages(client)
            yield f"{name}-api", api_answers(client, document.json()["paths"])


def files_of(part: str, projects: list[str] | None, scratch: Path) -> Files:
    if part == "help":
        return help_texts()
    if part == "server":
        return server_texts(scratch)
    if part == "mutants":
        return ((name, mutants(name, scratch / name)) for name in projects or PROJECTS)
    projects = projects or [name for name in PROJECTS if name not in SKIPPED_BY_DEFAULT]
    return ((name, verdicts(name, scratch / name)) for name in projects)


def record(folder: Path, parts: list[str], projects: list[str] | None) -> None:
    for part in parts:
        shutil.rmtree(folder / part, ignore_errors=True)
        (folder / part).mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in files_of(part, projects, Path(scratch)):
                (folder / part / f"{name}.txt").write_text(text.replace(scratch, "<folder>") + "\n")
        print(f"Recorded {part}.", flush=True)


def compare(before: Path, after: Path) -> int:
    """Print the differences and return the exit code. Only the parts that AFTER holds are compared."""
    parts = sorted(path.name for path in after.glob("*/"))
    names = {
        path.relative_to(side)
        for side in (before, after)
        for part in parts
        for path in side.glob(f"{part}/*")
    }
    if not names:
        raise SystemExit(f"{after} holds no record.")
    changed = 0
    for name in sorted(names):
        old, new = (
            path.read_text().split("\n") if path.exists() else [] for path in (before / name, after / name)
        )
        if old != new:
            changed += 1
            print(
                *difflib.unified_diff(old, new, str(before / name), str(after / name), lineterm=""), sep="\n"
            )
    print(f"{changed} of {len(names)} files differ in {', '.join(parts)}.")
    return 1 if changed else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    recorder, comparer = commands.add_parser("record"), commands.add_parser("compare")
    parts = ["help", "server", "mutants", "verdicts"]
    recorder.add_argument("folder", type=Path)
    recorder.add_argument("--parts", nargs="+", choices=parts, default=parts)
    recorder.add_argument(
        "--projects", nargs="+", choices=PROJECTS, metavar="NAME", help="cases or workloads"
    )
    recorder.add_argument("--all", action="store_const", dest="projects", const=PROJECTS, help="all of them")
    comparer.add_argument("before", type=Path)
    comparer.add_argument("after", type=Path)
    options = parser.parse_args()
    if options.command == "compare":
        sys.exit(compare(options.before, options.after))
    record(options.folder, options.parts, options.projects)


if __name__ == "__main__":
    main()
