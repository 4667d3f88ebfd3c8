"""Prints as JSON the edits that mutmut makes in syntax nodes that touch the given lines.

    python mutmut_edits.py FILE LINE...

This script runs in the interpreter that has mutmut, in a folder with a `src`, so mutmut needs no settings.
"""

import json
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.file_mutation import create_mutations, deep_replace  # type: ignore[import-not-found]


def _shared_length(one: str, other: str) -> int:
    shortest = min(len(one), len(other))
    return next((at for at in range(shortest) if one[at] != other[at]), shortest)


def edits(source: str, lines: set[int]) -> Iterator[tuple[int, int, str]]:
    """Yields the start, the end and the replacement of each edit."""
    module, mutations, _, _ = create_mutations("source.py", source)
    positions = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]

    def printed(function: cst.FunctionDef, is_method: bool) -> str:
        # Printing only the function is many times faster than printing its module.
        text: str = module.code_for_node(cst.IndentedBlock([function]) if is_method else function)
        return text.lstrip("\r\n")

    for mutation in mutations:
        function, at = mutation.contained_by_top_level_function, positions.get(mutation.original_node)
        # mutmut discards what is not in a function or a method, for which it has no trampoline.
        if not isinstance(function, cst.FunctionDef):
            continue
        whole = positions[function]
        if lines.isdisjoint(range((at or whole).start.line, (at or whole).end.line + 1)):
            continue
        mutated = deep_replace(function, mutation.original_node, mutation.mutated_node)
        before, after = (printed(each, whole.start.column > 0) for each in (function, mutated))
        base = source.rindex(before, 0, starts[whole.start.line - 1] + len(before))
        head = _shared_length(before, after)
        if at:
            head = min(head, starts[at.start.line - 1] + at.start.column - base)
        tail = _shared_length(before[head:][::-1], after[head:][::-1])
        if at:
            tail = min(tail, max(0, base + len(before) - starts[at.end.line - 1] - at.end.column))
        yield base + head, base + len(before) - tail, after[head : len(after) - tail]


if __name__ == "__main__":
    print(json.dumps(list(edits(Path(sys.argv[1]).read_bytes().decode(), set(map(int, sys.argv[2:]))))))
