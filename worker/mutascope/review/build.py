"""Builds a review from the reports of a head and its base."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from mutascope.formats.exports.entries import SENTENCE_WIDTH, one_line, unlisted_survivors
from mutascope.mutate.regions import SCOPE_KEY
from mutascope.report.comparison import Change, compare
from mutascope.report.model import DETECTED, SURVIVORS, Report, Status, total
from mutascope.report.sections.delta import GOLDEN, OPTIM, Pragma
from mutascope.report.wording import marked_text
from mutascope.review import suites
from mutascope.review.changed_lines import ChangedLines, changed_lines_of, omission_gaps, omission_notes
from mutascope.review.findings import new_findings
from mutascope.review.gates import CHANGED_SCORE, Gates, Unknowns, Unscored, headline, judge
from mutascope.review.model import Review, ReviewCounts
from mutascope.review.survivors import classify, shown, shown_path
from mutascope.text import plural

#: A review lists at most this many survivors, and this many items of each other kind.
MOST_SURVIVORS, MOST = 50, 20


def review(
    head: Report,
    base: Report | None,
    gates: Gates,
    notes: Sequence[str] = (),
    dismissed: Collection[str] = (),
) -> Review:
    """Review the change from `base` to `head`. `dismissed` has the ids of mutants that triage excuses."""
    dismissed = frozenset(dismissed)
    comparison = compare(base, head) if base else None
    changed_lines = changed_lines_of(head, base, comparison)
    delta = changed_lines.delta
    is_right_base = base is None or is_merge_base(base, delta.base)
    classified = classify(head, comparison, changed_lines, is_right_base, dismissed)
    ours = classified.of(Change.REGRESSED, Change.NEW)
    # A stopped base lacks some verdicts, so it cannot show that a survivor is old.
    has_suspects = (base is None or not base.complete) and changed_lines.is_stated and "since" in head.scope
    suspects = classified.of(Change.UNKNOWN) if has_suspects else []
    golden = suites.outcome(head, base, suites.golden_items, delta.removed_suites.get(GOLDEN, []))
    optimizers = suites.outcome(head, base, suites.optimizer_items, delta.removed_suites.get(OPTIM, []))
    findings = new_findings(head, base, changed_lines, ours, dismissed)
    changes, statuses = Counter(each.change for each in classified.survivors), classified.on_changed_lines
    counts = ReviewCounts(
        new=changes[Change.NEW],
        regressed=changes[Change.REGRESSED],
        fixed=comparison.counts[Change.FIXED] if comparison else 0,
        unchanged=changes[Change.UNCHANGED],
        unknown=changes[Change.UNKNOWN],
        suspects=len(suspects),
        dismissed=classified.dismissed,
        detected=total(statuses, DETECTED),
        judged=total(statuses, DETECTED + SURVIVORS),
        # A mutant that does not compile is left out, because nobody could ship that bug.
        unjudged=total(statuses, (Status.PENDING, Status.RUNTIME_ERROR)),
        golden=len(golden.failures),
        golden_lost=len(golden.losses),
        optimizers=len(optimizers.failures),
        optimizers_lost=len(optimizers.losses),
        findings=len(findings),
        pragmas=len(delta.pragmas),
        overruled=len(delta.overruled),
        unmutable=len(changed_lines.unmutable),
        left_out=len(delta.left_out),
    )
    unknowns = _unknowns(head, base, changed_lines)
    untested = total(statuses, (Status.IGNORED, Status.COMPILE_ERROR))
    unscored = Unscored(classified.dismissed_on_changed_lines, untested)
    judged = judge(gates, counts, unknowns, unscored, golden, optimizers)
    if any(gate.name == CHANGED_SCORE and gate.is_judged and not gate.holds for gate in judged):
        ours += [each for each in classified.of(Change.UNCHANGED) if each.is_on_changed_line]
    taken: dict[str, set[object]] = {}
    survivors = shown(head, ours, MOST_SURVIVORS, taken)
    remarks = [one_line(note, SENTENCE_WIDTH) for note in notes if note.strip()][:MOST]
    # A gate that had nothing to judge must not look like one that was met.
    if gates.golden and not golden.ran:
        remarks.append("No golden case ran.")
    if gates.optimizer and not optimizers.ran:
        remarks.append("No optimizer check ran.")
    return Review(
        headline=headline(judged, counts, unknowns, unscored),
        counts=counts,
        gates=judged,
        has_base=base is not None,
        survivors=survivors,
        more_survivors=len(ours) - len(survivors),
        suspects=shown(head, suspects, min(MOST, MOST_SURVIVORS - len(survivors)), taken),
        golden=golden.failures[:MOST] + golden.losses[:MOST],
        optimizers=optimizers.failures[:MOST] + optimizers.losses[:MOST],
        findings=findings[:MOST],
        pragmas=[
            Pragma(shown_path(each.path), each.line, one_line(each.code)) for each in delta.pragmas[:MOST]
        ],
        overruled=[one_line(name, 60) for name in delta.overruled[:MOST]],
        gaps=[*_gaps(head, counts, unknowns), *omission_gaps(head, changed_lines)],
        notes=[
            *remarks,
            *_remarks(counts, statuses[Status.COMPILE_ERROR]),
            *omission_notes(head, changed_lines),
        ],
    )


def is_merge_base(base: Report, merge_base: str) -> bool:
    """Return whether the report is of the merge base. An unknown commit matches, and so does a prefix."""
    commit = base.commit or ""
    return commit.startswith(merge_base) or merge_base.startswith(commit)


def _unknowns(head: Report, base: Report | None, changed_lines: ChangedLines) -> Unknowns:
    both = ""
    if head.sample:
        both = "the run tested only a sample of the mutants"
    elif not head.complete:
        both = "the run is incomplete"
    elif head.scope.get("shard", "1/1") != "1/1" or "id" in head.scope:
        both = "the run tested only a part of the mutants"
    elif "only" in head.scope or head.is_attachment or (head.stated_score is not None and not head.files):
        both = "the report lists no mutants"
    elif unlisted_survivors(head):
        both = "the report does not list all its survivors"
    elif base is None and not changed_lines.is_stated:
        both = "neither the changed lines nor a base are known"
    if both:
        return Unknowns(both, both)
    unlisted = [head.unlisted, *(file.unlisted for file in head.files.values())]
    if head.survivors_only or any(total(counts, DETECTED) for counts in unlisted):
        return Unknowns(score="the report does not list its killed mutants")
    if changed_lines.unknown_files:
        files = plural(len(changed_lines.unknown_files), "file")
        return Unknowns(score=f"the changed lines of {files} are not known")
    return Unknowns()


def _gaps(head: Report, counts: ReviewCounts, unknowns: Unknowns) -> Iterator[str]:
    if unknowns.survivors:
        yield f"There may be new survivors that are not shown, since {unknowns.survivors}."
    if counts.unjudged:
        yield f"{plural(counts.unjudged, 'mutant')} on changed lines got no verdict."
    if SCOPE_KEY in head.scope:
        yield "Some files were mutated only in part, since the setting `mutate` names lines or functions."


def _remarks(counts: ReviewCounts, uncompiled: int) -> Iterator[str]:
    if others := counts.unknown - counts.suspects:
        yield (
            f"{plural(others, 'survivor')} outside the changed lines {'is' if others == 1 else 'are'} not "
            "known to be new."
        )
    if counts.dismissed:
        yield f"{marked_text(counts.dismissed)}."
    if uncompiled:
        yield f"{plural(uncompiled, 'mutant')} on changed lines did not compile."
