"""Renders a review as Markdown for GitHub and GitLab.

Every line starts with our own text or a diff's sign, so that text from a report is never read as a command.
"""

import re
from dataclasses import dataclass
from urllib.parse import quote

from mutascope.formats.exports.findings import repeats_as_markdown
from mutascope.formats.exports.markup import code, fenced, prose, values_table
from mutascope.report.finding_groups import repeats
from mutascope.report.sections.remedies import CAVEAT
from mutascope.report.wording import TERMS
from mutascope.review.annotations import LABELS, why
from mutascope.review.model import Regression, Review, ReviewSurvivor
from mutascope.review.survivors import PATH_WIDTH
from mutascope.text import plural

#: This many survivors are shown, and the rest are in a collapsed block.
_OPEN = 5
_MAX_URL = 2000
_CUT = "Some of this review is left out for lack of room."


@dataclass
class _Section:
    title: str
    items: list[str]
    #: The total number of items, including those that the review does not list.
    count: int
    #: The index from which items are collapsed, and the summary of the collapsed block.
    fold: tuple[int, str] | None = None
    #: The items are rendered as paragraphs, and not as a list.
    is_loose: bool = False
    kept: int = 0

    def text(self) -> str:
        if not self.kept:
            return ""
        items, rest = self.items[: self.kept], self.count - self.kept
        blocks = items if self.is_loose else ["\n".join(f"- {item}" for item in items)]
        if rest > 0:
            blocks.append(f"And {rest:,} more.")
        if self.fold and self.fold[0] < self.kept:
            start, summary = self.fold
            blocks[start:] = [f"<details><summary>{summary}</summary>", *blocks[start:], "</details>"]
        return "\n\n".join([f"#### {self.title}", *blocks] if self.title else blocks)


def comment(review: Review, commit: str, url: str | None = None, limit: int = 60_000) -> str:
    """Render the review in at most `limit` bytes of UTF-8. `url` is the comparison page."""
    verdict, link = f"{_opening(commit)} {review.headline}", _link("Comparison", url)
    if review.is_clean:
        notes = list(map(prose, review.notes))
        tries = [
            " ".join(filter(None, [verdict, *notes[:count], "…" if count < len(notes) else "", link]))
            for count in range(len(notes), -1, -1)
        ]
        tries.insert(0, " ".join(filter(None, [verdict, *notes, TERMS, link])))
    else:
        tries = [_fitted(verdict, _sections(review), link, limit), f"{verdict} {_CUT}"]
    fitting = (text for text in (*tries, verdict) if len(text.encode()) <= limit)
    return next(fitting, review.headline.encode()[: max(limit, 0)].decode(errors="ignore"))


def notice(text: str, commit: str, url: str | None = None) -> str:
    """One line, for a commit that has no review."""
    return " ".join(filter(None, [_opening(commit), prose(text), _link("Details", url)]))


def offer(killed: int, patch_url: str, page_url: str) -> str:
    """Return the line that offers the patch of `mutascope fix`, or "" if either URL cannot be linked."""
    patch, page = _link("patch", patch_url), _link("tests", page_url)
    if not (patch and page):
        return ""
    return f"**Fix:** A {patch} for `git apply` kills {plural(killed, 'survivor')}. See its {page}. {CAVEAT}"


def _opening(commit: str) -> str:
    return f"**Mutascope** at {code(commit[:7])}:" if commit else "**Mutascope:**"


def _link(label: str, url: str | None) -> str:
    if not url or not re.match(r"https?://", url) or len(url) > _MAX_URL:
        return ""
    return f"[{label}]({quote(url, safe=':/?#@!&=+,;%', errors='replace')})"


def _fitted(verdict: str, sections: list[_Section], link: str, limit: int) -> str:
    """Fit the comment into `limit` bytes. Items are added round-robin, so that every section gets some."""

    def text() -> str:
        is_cut = any(section.kept < len(section.items) for section in sections)
        paragraphs = [verdict, *map(_Section.text, sections), _CUT if is_cut else "", link]
        return "\n\n".join(filter(None, paragraphs))

    for section in sections:
        section.kept = len(section.items)
    whole = text()
    if len(whole.encode()) <= limit:
        return whole
    for section in sections:
        section.kept = 0
    for turn in range(max(len(section.items) for section in sections)):
        for section in sections:
            if section.kept == turn < len(section.items):
                section.kept += 1
                section.kept -= len(text().encode()) > limit
    return text()


def _sections(review: Review) -> list[_Section]:
    counts = review.counts
    gates = sorted(review.gates, key=lambda gate: gate.holds)
    state = [f"Gate `{gate.name}` **failed**: {gate.phrase}." for gate in gates if not gate.holds]
    state += [f"**Incomplete:** {prose(gap)}" for gap in review.gaps]
    if holding := [f"`{gate.name}`" for gate in gates if gate.holds]:
        state.append(f"{'Gates that passed' if holding[1:] else 'Gate that passed'}: {', '.join(holding)}.")
    survivors, suspects = list(map(_survivor, review.survivors)), list(map(_survivor, review.suspects))
    reached = f"{plural(counts.suspects, 'survivor')} covered by changed tests"
    pragmas = [
        f"{code(f'{each.path}:{each.line}', PATH_WIDTH)}: {code(each.code)}" for each in review.pragmas
    ]
    notes = [f"Note: {prose(note)}" for note in review.notes]
    if review.overruled:
        names = ", ".join(map(code, review.overruled))
        if counts.overruled > len(review.overruled):
            names += f" and {counts.overruled - len(review.overruled):,} more"
        notes.insert(0, f"This change alters {names}. The run used the base branch's values.")
    return [
        _Section("", state, len(state)),
        _Section("", [TERMS], 1, is_loose=True),
        _Section(
            "Survivors", survivors, len(survivors) + review.more_survivors, (_OPEN, "More survivors"), True
        ),
        _Section("Golden cases", list(map(_regression, review.golden)), counts.golden + counts.golden_lost),
        _Section(
            "Optimizer checks",
            list(map(_regression, review.optimizers)),
            counts.optimizers + counts.optimizers_lost,
        ),
        _findings(review),
        _Section("New `no mutate` pragmas", pragmas, counts.pragmas),
        _Section(
            "",
            suspects,
            counts.suspects,
            (0, f"{reached}. Without a finished run of the base commit, it is not known which are new"),
            True,
        ),
        _Section("", notes, len(notes), is_loose=True),
    ]


def _survivor(survivor: ReviewSurvivor) -> str:
    title = f"**{LABELS[survivor.change]}** at {code(survivor.place, PATH_WIDTH)}"
    if survivor.function:
        title += f" in {code(survivor.function)}"
    title += f" ({', '.join(code(each) for each in (survivor.operator, survivor.id) if each)})"
    rows = [row if row.startswith(("-", "+")) else f" {row}" for row in survivor.diff.splitlines()]
    sentences = [f"**Edit:** {prose(survivor.edit)}."] if survivor.edit and not rows else []
    if reason := why(survivor):
        label = f"**Cause** ({code(survivor.cause)}):" if survivor.cause else "**Cause:**"
        sentences.append(f"{label} {prose(reason)}")
    if survivor.was_killed_by:
        sentences.append(f"Before this change, {code(survivor.was_killed_by)} killed it.")
    if survivor.next_step:
        sentences.append(f"**Next step:** {prose(survivor.next_step)}")
    diff = fenced(rows, "diff").rstrip("\n") if rows else ""
    return "\n\n".join(
        filter(None, [title, diff, " ".join(sentences), values_table(survivor.values).rstrip()])
    )


def _regression(each: Regression) -> str:
    return f"{code(each.title)} {each.words}" + (f": {code(each.message, 300)}" if each.message else ".")


def _findings(review: Review) -> _Section:
    groups = repeats(review.findings)
    items = [
        f"**{group[0].severity.capitalize()}:** {code(group[0].rule)} in {repeats_as_markdown(group)}"
        for group in groups
    ]
    unlisted = review.counts.findings - len(review.findings)
    return _Section("Findings on tests", items, len(groups) + unlisted)
