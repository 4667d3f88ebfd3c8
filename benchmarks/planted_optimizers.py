"""Plant sign errors and dropped terms in torch's optimizers, and count those found without a reference.

    python -m benchmarks.planted_optimizers [NAME ...] [--all-checks] [--verbose]

Each defect is planted at run time in the installed source of one update function. A defect counts only if
it changes the weights under one of the SETTINGS, which leaves out branches such as `capturable`. It is
judged by the check `effects`, and with --all-checks, if that passes, by the other default checks. Those
that compare with the untouched `foreach` and `fused` code are left out, since that would be a reference.
"""

import argparse
import ast
import contextlib
import copy
import importlib
import inspect
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from mutascope.optim.plan import plan
from mutascope.optim.runner import run_check
from mutascope.optim.suites import read_suite

_DECAY: dict[str, Any] = {"weight_decay": 0.1}
_DECOUPLED = _DECAY | {"decoupled_weight_decay": True}
#: For each optimizer, options that together reach every branch of its update.
SETTINGS: dict[str, list[dict[str, Any]]] = {
    "SGD": [_DECAY | {"momentum": 0.9, "dampening": 0.3}, {"momentum": 0.9, "nesterov": True}],
    "Adam": [_DECAY, _DECOUPLED | {"amsgrad": True}],
    "AdamW": [{"amsgrad": True}],
    "Adamax": [_DECAY],
    "NAdam": [_DECAY, _DECOUPLED],
    "RAdam": [_DECAY, _DECOUPLED],
    "SparseAdam": [],
    "Adadelta": [_DECAY],
    "Adagrad": [_DECAY | {"lr_decay": 0.1}],
    "Adafactor": [_DECAY],
    "RMSprop": [_DECAY | {"momentum": 0.9, "centered": True}],
    "Rprop": [],
    "ASGD": [_DECAY],
    "Muon": [{"nesterov": False}],
    "LBFGS": [],
}
SIGN, DROPPED = "sign error", "dropped term"
_ADDING = {"add", "add_", "addcmul", "addcmul_", "addcdiv", "addcdiv_", "sub", "sub_"}
_SCALING = {"mul", "mul_", "div", "div_", "lerp", "lerp_"}


class Defect(NamedTuple):
    kind: str
    before: str
    after: str
    function: ast.AST


def _update_function(name: str) -> Any:
    if name == "LBFGS":
        return inspect.unwrap(torch.optim.LBFGS.step)
    if name == "SparseAdam":
        return importlib.import_module("torch.optim._functional").sparse_adam
    module = {"AdamW": "adam", "Adafactor": "_adafactor", "Muon": "_muon"}.get(name, name.lower())
    return getattr(importlib.import_module(f"torch.optim.{module}"), f"_single_tensor_{module.lstrip('_')}")


def _replacements(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        yield SIGN, ast.BinOp(node.left, ast.Sub() if isinstance(node.op, ast.Add) else ast.Add(), node.right)
        yield DROPPED, node.left
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        yield SIGN, node.operand
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_negative = any(isinstance(each.value, ast.UnaryOp) for each in node.keywords)
        if node.func.attr in _ADDING and node.args and not is_negative:
            negated = [ast.UnaryOp(ast.USub(), node.args[0]), *node.args[1:]]
            yield SIGN, ast.Call(node.func, negated, node.keywords)
        if node.func.attr in _ADDING | _SCALING:
            yield DROPPED, node.func.value


class _Swap(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> Any:
        return self._new if node is self._old else self.generic_visit(node)


def _defects(function: Any) -> Iterator[Defect]:
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    for node in ast.walk(tree):
        for kind, replacement in _replacements(node):
            changed, old, new = copy.deepcopy((tree, node, replacement))
            changed = ast.fix_missing_locations(_Swap(old, new).visit(changed))
            yield Defect(kind, ast.unparse(node), ast.unparse(replacement), changed)


@contextlib.contextmanager
def _planted(function: Any, defect: Defect) -> Iterator[None]:
    names, original = dict(function.__globals__), function.__code__
    exec(ast.unparse(defect.function), names)
    function.__code__ = inspect.unwrap(names[function.__name__]).__code__
    try:
        yield
    finally:
        function.__code__ = original


def _trained(name: str, options: dict[str, Any]) -> torch.Tensor:
    torch.manual_seed(0)
    shapes = [(4, 3)] if name == "Muon" else [(4, 3), (5,)]
    weights: list[Any] = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    optimizer = getattr(torch.optim, name)(weights, **options)
    for step in range(10):
        targets = [torch.randn_like(each) for each in weights]

        def closure(targets: list[torch.Tensor] = targets, scale: float = 0.3**step) -> torch.Tensor:
            optimizer.zero_grad()
            loss = (
                scale
                * torch.stack([(w - t).pow(4).sum() for w, t in zip(weights, targets, strict=True)]).sum()
            )
            torch.autograd.backward(loss)
            for each in weights if name == "SparseAdam" else ():
                each.grad = each.grad.to_sparse()
            return loss

        optimizer.step(closure)
    return torch.cat([each.detach().flatten() for each in weights])


def _outcomes(name: str) -> torch.Tensor:
    maximize = [{"maximize": True}] if name not in ("LBFGS", "Muon") else []
    return torch.stack([_trained(name, options) for options in ({}, *SETTINGS[name], *maximize)])


def _verdict(name: str, all_checks: bool, known: frozenset[str] = frozenset()) -> tuple[str, str]:
    """Returns the worst status and its check. Skips the `known` checks, in which the original warns."""
    planned = plan(read_suite("", {"target": f"torch.optim:{name}"}), Path())
    wanted = [each for each in planned if each.check.name not in {"foreach", "fused", *known}]
    wanted.sort(key=lambda each: each.check.name not in ("steps", "effects", "maximize"))
    verdict = "passed", ""
    for each in wanted if all_checks else wanted[:3]:
        status = run_check(each, "", is_timed=True)["status"]
        if status == "failed":
            return status, each.check.name
        if status == "warned" and not verdict[1]:
            verdict = status, each.check.name
    return verdict


def _judge(name: str, all_checks: bool, verbose: bool) -> Counter[tuple[str, str]]:
    known: frozenset[str] = frozenset()
    while (verdict := _verdict(name, all_checks, known))[1]:
        if verdict[0] == "failed" or verdict[1] == "effects":
            raise SystemExit(f"The original {name} has {verdict[0]} in {verdict[1]}.")
        known |= {verdict[1]}
    function, expected = _update_function(name), _outcomes(name)
    counts: Counter[tuple[str, str]] = Counter()
    for defect in _defects(function):
        with _planted(function, defect):
            try:
                if torch.allclose(_outcomes(name), expected, rtol=1e-12, atol=1e-12):
                    continue
            except Exception:  # any test would notice a crash
                continue
            status, check = _verdict(name, all_checks, known)
        counts[defect.kind, status] += 1
        if verbose:
            print(f"  {status} {check}: {defect.before} -> {defect.after}", flush=True)
    return counts


def _row(name: str, counts: Counter[tuple[str, str]]) -> str:
    cells = [counts[kind, status] for kind in (SIGN, DROPPED) for status in ("failed", "warned", "passed")]
    return f"| {name} | {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="optimizers of torch.optim; all by default")
    parser.add_argument("--all-checks", action="store_true", help="also run the other default checks")
    parser.add_argument("--verbose", action="store_true", help="list each defect with its verdict")
    options = parser.parse_args()
    if unknown := set(options.names) - SETTINGS.keys():
        parser.error(f"no such optimizer: {', '.join(sorted(unknown))}")
    torch.set_num_threads(1)
    print("| Optimizer | Sign errors: fail | warn | missed | Dropped terms: fail | warn | missed |")
    print("|---|" + "---:|" * 6)
    total: Counter[tuple[str, str]] = Counter()
    for name in options.names or SETTINGS:
        counts = _judge(name, options.all_checks, options.verbose)
        total += counts
        print(_row(name, counts), flush=True)
    print(_row("All", total))


if __name__ == "__main__":
    main()
