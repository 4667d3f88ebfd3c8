"""The traced run of the unmutated suite in a new interpreter, which all shortcuts are held to."""

import dataclasses
import re
from typing import Any

from mutascope.engine import gpu_needs
from mutascope.engine.attempt import Attempt, Excess
from mutascope.engine.progress import Progress
from mutascope.engine.rig import Rig
from mutascope.engine.server import Lost, Message
from mutascope.engine.suite import Mode, Seen, Suite, Test
from mutascope.errors import BadInput, CannotJudge, MutascopeError
from mutascope.text import headline, plural

#: Each crash, hang or late failure of an unmutated test costs one more run of the suite.
MAX_ROUNDS = 12
_USAGE_ERROR = 4
_RENDEZVOUS = re.compile(rb"\b(TCPStore|init_process_group|init_rpc)\(")


class _NothingRuns(CannotJudge):
    """The tests were collected, but there are none, or each is skipped or red."""


def measure(rig: Rig, suite: Suite, progress: Progress) -> None:
    """Fill in the suite. Tests that fail are set aside, until a whole run passes without them."""
    for _ in range(MAX_ROUNDS):
        try:
            if _measure_once(rig, suite, progress):
                return
        except CannotJudge as error:
            has_skipped = suite.without_gpu and isinstance(error, _NothingRuns)
            if has_skipped or gpu_needs.is_failure_for_lack(str(error)):
                raise gpu_needs.LacksGpu(f"{error}\nThe tests need a GPU.") from None
            raise
    raise CannotJudge(f"More tests failed without a mutant in each of {MAX_ROUNDS} runs.\n{_listing(suite)}")


def _measure_once(rig: Rig, suite: Suite, progress: Progress) -> bool:
    suite.tests, suite.recording, suite.at_import = {}, None, Seen()
    recording = str(rig.new_file("randomness"))
    attempt = _trace(rig, suite, recording, progress)
    for skip in (each for each in (*attempt.results, *attempt.skipped) if "reason" in each):
        skip["reason"] = skip["reason"].replace(f"{rig.slot().workspace.root}/", "")
    suite.without_gpu = gpu_needs.skipped_for_lack(attempt, rig.inventory)
    suite.golden |= {result["key"]: result["golden"] for result in attempt.results if "golden" in result}
    suite.optim |= {result["key"]: result["optim"] for result in attempt.results if "optim" in result}
    _check_collection(rig, suite, attempt)
    assert attempt.collected is not None
    suite.order = dict(attempt.collected["tests"])
    suite.broken |= {event["id"]: _last_line(event["message"]) for event in attempt.broken}
    if attempt.done is not None and not attempt.failures:
        _adopt(suite, attempt, recording)
        _mark_rendezvous(rig, suite)
        return True
    progress.stage("Setting aside tests that fail without a mutant")
    _sort_out(rig, suite, attempt)
    return False


def _trace(rig: Rig, suite: Suite, recording: str, progress: Progress) -> Attempt:
    def listen(event: Message) -> None:
        if rig.zygote:
            rig.zygote.preload(event)
        if event["event"] == "begin":
            progress.detail(event["id"])

    try:
        return rig.slot().attempt(
            Mode.FRESH,
            rig.brief(suite),
            None,
            listen=listen,
            is_baseline=True,
            stop=False,
            observe=rig.inventory.line_counts(),
            announce_imports=True,
            list_tests=True,
            targets=rig.targets,
            record_randomness=recording,
        )
    except Lost:
        said = tail((rig.scratch / "servers.log").read_text(errors="replace"))
        raise CannotJudge(
            f"The process that runs the tests died without any mutant.\n{said}".strip()
        ) from None


def _check_collection(rig: Rig, suite: Suite, attempt: Attempt) -> None:
    slot = rig.slot()
    if attempt.broken and attempt.done is None and not attempt.results and attempt.running is None:
        first, more = attempt.broken[0], len(attempt.broken) - 1
        others = f" and {plural(more, 'more file')}" if more else ""
        raise CannotJudge(
            f"pytest cannot collect {first['id'] or 'the tests'}{others}:\n"
            f"{tail(slot.translated(first['detail']))}\n"
            "Check --python, or choose other tests after `--`."
        )
    if attempt.collected is None:
        raise _failure_to_start(attempt, slot.output())
    if not attempt.collected["count"]:
        arguments = " ".join(rig.settings.pytest_args)
        raise _NothingRuns(
            f"pytest found no tests in {rig.inventory.project}{f' with `{arguments}`' if arguments else ''}. "
            "Name them after `--`."
        )
    if attempt.done is None and not attempt.results and attempt.running is None:
        raise CannotJudge(f"pytest collected the tests but ran none.\n{tail(slot.output())}")


def _failure_to_start(attempt: Attempt, output: str) -> MutascopeError:
    if attempt.pytest_code == _USAGE_ERROR and "while loading conftest" not in output:
        complaints = re.findall(r"(?:error|ERROR): (?!usage)(.*)", output)
        return BadInput(f"pytest refused its arguments or settings: {' '.join(complaints) or tail(output)}")
    hint = " Raise --baseline-timeout if it needs longer." if attempt.excess is Excess.TIME else ""
    return CannotJudge(
        f"pytest cannot collect the tests. {attempt.explanation()}.{hint}\n{tail(output)}".strip()
    )


def tail(text: str, count: int = 6) -> str:
    lines = [
        line for line in text.splitlines() if line.strip() and not line.startswith(("Traceback", "Hint:"))
    ]
    return "\n".join(f"  {line[:300]}" for line in lines[-count:])


def _last_line(message: str) -> str:
    return message.rpartition("\n")[2].removeprefix("E").strip()


def _sort_out(rig: Rig, suite: Suite, attempt: Attempt) -> None:
    """A test that failed is red, flaky, upset by earlier tests, or only disturbed by the tracer."""
    messages = {result["key"]: rig.slot().translated(result["message"]) for result in attempt.failures}
    if attempt.running:
        attempt.results.clear()
        suite.set_aside(attempt.running["key"], "red", attempt.explanation())
    recovered = _passing(rig, suite, [key for key in messages if key not in suite.untraced])
    steady = _passing(rig, suite, recovered, observe=rig.inventory.line_counts())
    upset = _failing_in_place(rig, suite, _failing_in_place(rig, suite, steady))
    for key, message in messages.items():
        if key in upset:
            suite.set_aside(
                key, "order-dependent", f"It passes by itself, and fails after the tests before it: {message}"
            )
        elif key in steady:
            suite.set_aside(key, "flaky", f"It failed in the suite and passed when run again: {message}")
        elif key in recovered:
            suite.untraced.add(key)
        else:
            suite.set_aside(key, "red", message)
    if suite.order.keys() <= suite.aside.keys():
        raise _NothingRuns(f"Every test fails without a mutant.\n{_listing(suite)}")


def _failing_in_place(rig: Rig, suite: Suite, keys: list[str]) -> list[str]:
    """Those that fail again after the tests before them."""
    order = [key for key in suite.order if key not in suite.aside]
    passing = _passing(rig, suite, order[: max(map(order.index, keys), default=-1) + 1])
    return [key for key in keys if passing and key not in passing]


def _passing(rig: Rig, suite: Suite, keys: list[str], **options: Any) -> list[str]:
    keys = [key for key in keys if key in suite.order]
    if not keys:
        return []
    try:
        attempt = rig.slot().attempt(
            Mode.FRESH, rig.brief(suite), keys, is_baseline=True, stop=False, **options
        )
    except Lost:
        return []
    return [each["key"] for each in attempt.results if each["outcome"] != "failed" and each["key"] in keys]


def _adopt(suite: Suite, attempt: Attempt, recording: str) -> None:
    assert attempt.collected is not None and attempt.done is not None
    if all(result["outcome"] == "skipped" for result in attempt.results):
        others = f" or fails without a mutant.\n{_listing(suite)}" if suite.aside else "."
        raise _NothingRuns(f"Every test is skipped{others}")
    for rank, result in enumerate(attempt.results):
        suite.tests[result["key"]] = Test(
            result["key"],
            result["id"],
            rank,
            Seen.of(result["seen"]),
            result["outcome"],
            seconds=result["seconds"],
            slowest=result["seconds"],
            randomness=result["randomness"],
            reseeds=result["reseeds"],
            reason=result.get("reason", ""),
        )
    suite.skipped = {event["id"]: event["reason"] for event in attempt.skipped}
    suite.takes_seed = attempt.collected["takes_seed"]
    suite.at_import = Seen.of(attempt.collected["seen"])
    suite.environment, suite.randomness = attempt.collected["environment"], attempt.collected["randomness"]
    suite.recording, suite.uses = recording, attempt.done
    suite.has_gate = attempt.done["has_gate"] and attempt.pytest_code == 0
    suite.ends_alone = attempt.done["ends_alone"]
    suite.collection_seconds = attempt.collection_seconds
    suite.memory, suite.written = attempt.meter.memory, attempt.meter.written


def _mark_rendezvous(rig: Rig, suite: Suite) -> None:
    """torch may open and close a port within one test, where the probe sees neither."""
    lines = {
        path: {number for number, line in enumerate(file.data.splitlines(), 1) if _RENDEZVOUS.search(line)}
        for path, file in rig.inventory.files.items()
        if path.endswith(".py") and _RENDEZVOUS.search(file.data)
    }
    for test in suite.tests.values():
        if any(not found.isdisjoint(test.seen.lines.get(path, ())) for path, found in lines.items()):
            test.seen = dataclasses.replace(test.seen, exclusive=True, hostwide=True)


def _listing(suite: Suite) -> str:
    findings = suite.findings
    lines = [f"  {finding['test']}: {headline(finding['message'])}" for finding in findings[:5]]
    return "\n".join(lines + [f"  and {len(findings) - 5} more"] * (len(findings) > 5))
