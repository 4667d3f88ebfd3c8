"""The treemap, the trend and a file's own diff, for any input."""

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope_server.comparison.code_diff import CodeDiff
from mutascope_server.projects import pages as project_pages
from mutascope_server.runs.pages.annotated_source import ColouredSource
from mutascope_server.runs.pages.file_tree import TreemapBox, squarified
from mutascope_server.runs.tables import Run
from mutascope_server.web.highlight import Highlighted

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", '"""\n', "d"]), max_size=25).map("".join)


@given(st.lists(st.integers(1, 10_000), min_size=1, max_size=20))
def test_tiles_have_their_share_of_the_area_and_do_not_overlap(sizes):
    sizes.sort(reverse=True)
    boxes = list(squarified(sizes, TreemapBox(0, 0, 100, 20)))
    assert [box.width * box.height for box in boxes] == pytest.approx(
        [2000 * each / sum(sizes) for each in sizes]
    )
    assert all(x + width < 100.001 and y + height < 20.001 for x, y, width, height in boxes)
    for one, other in combinations(boxes, 2):
        assert (
            min(min(one[n] + one[n + 2], other[n] + other[n + 2]) - max(one[n], other[n]) for n in (0, 1))
            < 1e-6
        )


@given(
    st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99), st.integers(1, 99)), min_size=2, max_size=9)
)
def test_every_score_lies_within_the_chart(counts):
    runs = [Run(counts=dict(zip(("Survived", "NoCoverage", "Killed"), each, strict=True))) for each in counts]
    chart = project_pages.trend(runs)
    assert all(project_pages.TOP <= spot.covered_y <= spot.y <= project_pages.BOTTOM for spot in chart.spots)
    assert 3 <= len(chart.levels) <= 6 and 0 <= chart.levels[0][0] < chart.levels[-1][0] <= 100


@given(st.lists(st.lists(st.floats(0, 100), min_size=3, max_size=3).map(sorted), min_size=2, max_size=4))
def test_every_error_bar_lies_within_the_chart(intervals):
    estimates = ({"low": low, "score": score, "high": high} for low, score, high in intervals)
    runs = [
        Run(counts={"Killed": 1, "Pending": 9}, sample=1, engine={"estimate": each}) for each in estimates
    ]
    for spot in project_pages.trend(runs).spots:
        low, high = spot.error_bar
        assert project_pages.TOP <= high <= spot.y <= low <= project_pages.BOTTOM


@given(TEXTS, TEXTS, st.booleans())
def test_a_diff_has_each_line_once_and_shows_every_change(old, new, is_split):
    diff = CodeDiff(ColouredSource(old, "python"), ColouredSource(new, "python"), is_split)
    diff.unfold((), (), 1000)
    sides = old.splitlines(), new.splitlines()
    for side, lines in enumerate(sides):
        assert [row[side] for row in diff.rows if row[side]] == list(range(1, len(lines) + 1))
        assert all("".join(p.text for p in line) == lines[n - 1] for n, line in diff.lines[side].items())
    assert all(row.is_changed or sides[0][row.old - 1] == sides[1][row.new - 1] for row in diff.rows)
    assert not any(each.folded_changes for each in diff.stretches)
    assert sum(each.folded + len(each.rows) for each in diff.stretches) == len(diff.rows)


@given(
    st.lists(st.sampled_from(['"""', "'", "#", "\n", "if ", "x", "1", "\\", "def f"]), max_size=20), st.data()
)
def test_a_part_is_coloured_as_within_the_whole(tokens, data):
    colours = Highlighted(text := "".join(tokens))
    start = data.draw(st.integers(0, len(text)))

    def styles(low):
        return [piece.style for piece in colours.pieces(low, len(text)) for _ in piece.text]

    assert styles(start) == styles(0)[start:]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_python_is_coloured_across_the_lines_of_a_string(newline):
    text = 'def f():  # """\n    x = """if\n    else""" if None else 1\n'.replace("\n", newline)
    styles = {}
    for piece in Highlighted(text).pieces(0, len(text)):
        styles.setdefault(piece.style, []).extend(piece.text.split())
    assert styles["keyword"] == ["def", "if", "else"]
    assert "".join(styles["string"]) == '"""ifelse"""'
    assert (styles["definition"], styles["literal"]) == (["f"], ["None", "1"])
