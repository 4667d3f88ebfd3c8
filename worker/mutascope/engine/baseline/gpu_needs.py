"""Finds the tests that did not run for lack of a GPU."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Mapping

from mutascope.engine.execution.attempt import Attempt
from mutascope.engine.project import outline
from mutascope.engine.project.inventory import Inventory
from mutascope.errors import CannotJudge
from mutascope.syntax.queries import DefinitionNode, FunctionNode

#: A word that points to a GPU, in a skip's reason or in a name that the skip depends on.
_WORD = re.compile(r"cuda|cudnn|gpu|nccl|nvidia|rocm|accelerator|triton", re.IGNORECASE)
_FAILURE = re.compile(
    r"not compiled with CUDA|No CUDA GPUs|no NVIDIA driver|no CUDA-capable device|invalid device ordinal"
    r"|CUDA (?:is )?(?:not available|unavailable)|cuda\.is_available|only supported with GPUs"
    r"|doesn't have NCCL|libcuda\.so|Cannot access accelerator|without ATen_cuda|dummy base class"
    r"|requires CUDA|_cuda_\w+'",
    re.IGNORECASE,
)


class LacksGpu(CannotJudge):
    """No test can run here, and some would on a GPU."""


class GpuOutOfMemory(CannotJudge):
    """Tests ran out of GPU memory without a mutant. Another node, or a later try, may have enough."""


def is_failure_for_lack(message: str, has_none: bool = False) -> bool:
    """Whether a test failed for lack of a GPU. On a machine with none, any mention of a GPU counts."""
    return bool(_FAILURE.search(message) or (has_none and _WORD.search(message)))


def is_skip_for_lack(reason: str) -> bool:
    return bool(_WORD.search(reason))


class GpuConditions:
    def __init__(self, inventory: Inventory) -> None:
        self._files = {path: file.data for path, file in inventory.files.items() if path.endswith(".py")}
        self._tree = functools.cache(lambda path: outline.parse(self._files.get(path, b"")))
        self._asks_for_gpu = functools.cache(self._mentions_gpu)

    def skipped_for_lack(self, attempt: Attempt) -> list[str]:
        """The ids of the tests and files that were skipped for lack of a GPU, by reason or by condition."""
        return [
            skip.id
            for skip in attempt.skips
            if is_skip_for_lack(skip.reason) or self._asks_for_gpu(skip.key.rpartition("#")[0] or skip.key)
        ]

    def _mentions_gpu(self, test: str) -> bool:
        path, *names = test.split("::")
        scope: ast.Module | DefinitionNode | None = self._tree(path)
        deciding: list[ast.AST] = []
        for name in names:
            body = scope.body if scope else []
            deciding += [node for node in body if "pytestmark" in _bound(node) or "setUp" in _bound(node)]
            definitions = (node for node in body if isinstance(node, DefinitionNode))
            scope = next((node for node in definitions if node.name == name), None)
            deciding += scope.decorator_list if scope else []
        if isinstance(scope, FunctionNode):
            deciding.append(scope.args)  # its fixtures
        deciding += _skipping_branches(scope) if scope else []
        return any(_WORD.search(word) or word in self._deciders for word in _words(deciding))

    @functools.cached_property
    def _deciders(self) -> set[str]:
        """The project's names for a GPU check, as in `needs_gpu = skipif(not torch.cuda.is_available())`."""
        uses: dict[str, set[str]] = {}
        for path, data in self._files.items():
            tree = self._tree(path) if b"skip" in data.lower() or b"is_available" in data else None
            if tree:
                for node in tree.body:
                    is_test = isinstance(node, DefinitionNode) and node.name.lower().startswith("test")
                    for name in () if is_test or isinstance(node, ast.ClassDef) else _bound(node):
                        uses.setdefault(name, set()).update(_words([node]))
        uses.pop("pytestmark", None)
        return _closure(uses)


def _closure(uses: Mapping[str, set[str]]) -> set[str]:
    asking = {"is_available", "device_count"}
    found = {name for name, words in uses.items() if words & asking and any(map(_WORD.search, words))}
    while more := {name for name, words in uses.items() if words & found} - found:
        found |= more
    return found


def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, DefinitionNode):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _skipping_branches(scope: ast.AST) -> list[ast.AST]:
    branches = (node for node in ast.walk(scope) if isinstance(node, ast.If))
    return [
        node.test
        for node in branches
        if any("skip" in word.lower() or word == "xfail" for word in _words(node.body))
    ]


def _words(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        for part in ("id", "attr", "arg"):
            word = getattr(node, part, None)
            if isinstance(word, str):
                yield word
