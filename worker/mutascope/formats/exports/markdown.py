"""A summary for a CI job's page or a comment on a pull request."""

from collections import Counter
from collections.abc import Iterable, Mapping

from mutascope.formats.exports.entries import (
    ExportedCheck,
    ExportedMutant,
    caveats,
    golden_checks,
    optimizer_checks,
    survivors,
    unlisted_survivors,
)
from mutascope.formats.exports.findings import repeats_as_markdown
from mutascope.formats.exports.markup import code, fenced, prose, row, values_table
from mutascope.report import causes
from mutascope.report.finding_groups import by_severity_and_rule, repeats
from mutascope.report.model import (
    DETECTED,
    SURVIVORS,
    UNJUDGED,
    Report,
    Status,
    adjusted_score_text,
    file_rank,
    score_text,
    total,
    whole_score_text,
)
from mutascope.report.sections.findings import NOTE, RULES
from mutascope.report.sections.golden import CHECK_STATUSES
from mutascope.report.wording import COLUMNS, STATUS_LABELS, TERMS, killed_text, marked_text, survivors_text
from mutascope.text import plural

#: These limits are in bytes. GitHub takes 65,536 characters, and whoever posts this may add a few lines.
_ROOM, _FILES_ROOM, _LIST_ROOM = 60_000, 10_000, 5_000
_FINDINGS_ROOM = 12_000
#: `_MOST_NAMES` limits the causes and rules that are shown, since an upload may name any number.
_MOST_GROUPS, _MOST_NAMES = 10, 12
_MOST_NOTES = 3


def render(report: Report) -> bytes:
    sections = [
        _headline(report),
        "".join(f"- {sentence}\n" for sentence in caveats(report, code)),
        _groups(report),
        _files(report),
        _checks("Golden cases", list(golden_checks(report))),
        _checks("Optimizer checks", list(optimizer_checks(report))),
        _findings(report),
    ]
    sections.append(_survivors(report, _ROOM - sum(len(section.encode()) for section in sections)))
    return "\n".join(filter(None, sections)).encode()


def _headline(report: Report) -> str:
    counts = report.counts
    title = "Mutascope" if report.score is None else f"Mutation score: {whole_score_text(report)}"
    texts = {
        SURVIVORS: survivors_text(counts),
        DETECTED: killed_text(counts),
        (Status.IGNORED,): f"{counts[Status.IGNORED]:,} ignored",
        UNJUDGED: f"{total(counts, UNJUDGED):,} without a verdict",
    }
    numbers = [text for kinds, text in texts.items() if total(counts, kinds)]
    sentences = []
    if numbers:
        whole = "Listed" if report.survivors_only else plural(counts.total(), "mutant")
        sentences.append(f"{whole}: {'; '.join(numbers)}.")
    elif not (report.golden or report.optimizers or report.findings):
        sentences.append("The report lists no mutants.")
    if dismissed := report.dismissed:
        has_score = report.adjusted_score is not None
        adjusted = f", for an adjusted score of {adjusted_score_text(report)}" if has_score else ""
        sentences.append(f"{marked_text(dismissed)}{adjusted}.")
    if report.tool:
        sentences.append(f"Imported from {code(report.tool)}.")
    if report.commit:
        with_changes = ", with uncommitted changes" if report.uncommitted else ""
        sentences.append(f"Commit {code(report.commit[:12])}{with_changes}.")
    paragraphs = [f"## {title}", " ".join(sentences), TERMS if numbers else ""]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _files(report: Report) -> str:
    mutated = [path for path, file in report.files.items() if file.mutants or any(file.unlisted.values())]
    files = {path: report.files[path].counts for path in mutated}
    if not files:
        return ""
    # If mutants of a status are counted without a file, no file's number for that status is reliable.
    unknown = {Status(name) for name, count in report.unlisted.items() if count}
    unknown |= set(DETECTED) if report.survivors_only else set()
    whole = report.counts
    columns = {n: kinds for n, kinds in COLUMNS.items() if total(whole, kinds) and unknown.isdisjoint(kinds)}
    has_score = unknown.isdisjoint(DETECTED + SURVIVORS)

    def line(path: str, counts: Mapping[str, int]) -> str:
        numbers = (f"{total(counts, kinds):,}" for kinds in columns.values())
        return row([code(path), *numbers, *([score_text(counts)] if has_score else [])])

    names = [*columns, *(["Score"] if has_score else [])]
    order = sorted(files, key=lambda path: (file_rank(files[path]), path))
    rows = _fitted((line(path, files[path]) for path in order), len(files), "file", _FILES_ROOM)
    return row(["File", *names]) + row(["---", *["--:"] * len(names)]) + rows


def _checks(title: str, checks: list[ExportedCheck]) -> str:
    if not checks:
        return ""
    counts = Counter(check.status for check in checks)
    numbers = [f"{counts[name]:,} {name}" for name in CHECK_STATUSES if counts[name]]
    bad = [check for status in ("failed", "warned") for check in checks if check.status == status]
    items = (_item(check.status.capitalize(), f"{check.group}: {check.name}", check.message) for check in bad)
    listing = _fitted(items, len(bad), "check", _LIST_ROOM)
    return f"### {title}: {', '.join(numbers)}\n" + (listing and f"\n{listing}")


def _groups(report: Report) -> str:
    if not (groups := causes.groups(each for each in report.mutants() if not each[1].is_dismissed)):
        return ""
    counts = list(causes.by_cause(groups).items())
    tally = ", ".join(f"{count:,} {code(cause, 40)}" for cause, count in counts[:_MOST_NAMES])
    if len(counts) > _MOST_NAMES:
        tally += " and others"
    lines = (row([f"{each['count']:,}", code(each["cause"], 40), prose(each["nextStep"])]) for each in groups)
    table = row(["Survivors", "Cause", "Next step"]) + row(["--:", "---", "---"])
    table += _fitted(lines, len(groups), "group", _LIST_ROOM, _MOST_GROUPS)
    return f"### What to do first\n\nSurvivors by cause: {tally}.\n\n{table}"


def _findings(report: Report) -> str:
    """Each rule gets an equal share of the space, so that one with thousands of findings hides no other."""
    rules = list(by_severity_and_rule(report.findings).items())
    shown, sections = rules[:_MOST_NAMES], []
    for (severity, rule), own in shown:
        meaning = f" {RULES[rule]}." if rule in RULES else ""
        groups = repeats(own)
        room, most = _FINDINGS_ROOM // len(shown), _MOST_NOTES if severity == NOTE else None
        told = (f"- {repeats_as_markdown(group)}\n" for group in groups)
        items = _fitted(told, len(groups), "other message", room, most)
        sections.append(f"\n**{plural(len(own), severity)}** of {code(rule, 40)}.{meaning}\n\n{items}")
    if rest := sum(len(own) for _, own in rules[_MOST_NAMES:]):
        sections.append(_left_out(rest, "finding"))
    return "".join(["### Findings about the tests\n", *sections]) if sections else ""


def _item(label: str, name: str, message: str) -> str:
    return f"- {label} in {code(name)}" + (f": {code(message)}\n" if message else "\n")


def _survivors(report: Report, room: int) -> str:
    listed = total(report.counts, SURVIVORS) - unlisted_survivors(report) - report.dismissed
    entries = (entry for entry in survivors(report) if not entry.mutant.is_dismissed)
    blocks = _fitted(map(_survivor, entries), listed, "survivor", room)
    return blocks and f"<details><summary>{plural(listed, 'survivor')}</summary>\n{blocks}\n</details>\n"


def _survivor(entry: ExportedMutant) -> str:
    mutant, diff = entry.mutant, entry.diff
    status = STATUS_LABELS[mutant.status]
    facts = {"in": mutant.function, "operator": entry.operator, "cause": mutant.cause, "id": mutant.id}
    facts["edit"] = "" if diff else entry.change
    if triage := mutant.triage:
        facts["outdated mark" if triage.is_lapsed else "mark"] = triage.state
    told = "".join(f", {name} {code(value)}" for name, value in facts.items() if value)
    why = f"\n**Why:** {prose(entry.summary)}\n" if entry.summary else ""
    why += f"\n{values_table(entry.values)}" if entry.values else ""
    step = f"\n**Next step:** {prose(mutant.next_step)}\n" if mutant.next_step else ""
    edit = f"\n{fenced(diff, 'diff')}" if diff else ""
    return f"\n**{status}** at {code(entry.place, 300)}{told}\n{edit}{why}{step}"


def _fitted(items: Iterable[str], count: int, noun: str, room: int, most: int | None = None) -> str:
    """Joins as many items as fit in `room` bytes, and says how many are left out."""
    kept: list[str] = []
    for item in items:
        room -= len(item.encode())
        if room < 0 or len(kept) == most:
            kept.append(_left_out(count - len(kept), noun))
            break
        kept.append(item)
    return "".join(kept)


def _left_out(count: int, noun: str) -> str:
    return f"\nLeft out for lack of room: {plural(count, noun)}. The full report lists them all.\n"
