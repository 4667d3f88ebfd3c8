"""The short last batch."""

import re
from collections.abc import Iterator

import libcst as cst

from mutascope.mutate.declaration import Edit
from mutascope.mutate.ml.arguments import add
from mutascope.mutate.ml.calls import Call, call_at
from mutascope.mutate.ml.declaring import ml_operator
from mutascope.mutate.ml.rewrite import NOT, PRODUCT, UNARY, flip, keep, level, offset, replace, span, text
from mutascope.mutate.ml.syntax import all_words, code, constant, integer, label, occurrences, sides, sign
from mutascope.mutate.ml.windows import STRIDE, WINDOW, cuts_data, is_named, range_at
from mutascope.mutate.tree import Site

_BATCH = re.compile(r"(\w*_)?(batch_?size|bs|num_replicas)")
_DROP_LAST = re.compile(r"_?drop_(last|remainder|incomplete)(_batch)?")


@ml_operator(
    "drop-last",
    "data",
    "A short last batch is dropped where it should be kept, or the reverse.",
    (cst.Call, cst.Name, cst.Attribute, cst.BinaryOperation),
    ("Loader(data, drop_last=True)", "Loader(data, drop_last=False)"),
    ("torch.utils.data.DataLoader(data, 8)", "torch.utils.data.DataLoader(data, 8, drop_last=True)"),
    ("if self.drop_last: f()", "if False: f()"),
    ("np.ones(len(data) // batch_size)", "np.ones(-(-len(data) // batch_size))"),
    ("np.ceil(n / batch_size)", "n // batch_size"),
    ("np.arange(0, n, batch_size)", "np.arange(0, n - batch_size + 1, batch_size)"),
    anywhere=True,
)
def _drop_last(site: Site) -> Iterator[Edit]:
    if call := call_at(site):
        flags = [value for keyword, value in call.keywords.items() if _DROP_LAST.fullmatch(keyword)]
        yield from map(flip, flags)
        if not flags and cuts_data(site):
            yield from _keeping_the_rest(call)
    elif sign(site) == "//":
        count, size = sides(site)
        if not is_named(_BATCH, size) or not cuts_data(site):
            return
        if not any(occurrences(count, size)):
            if all_words(count) & {"len", "n", "num", "samples", "total", "length", "shape"}:
                yield replace(site, f"-(-{text(count, UNARY)} // {text(size, UNARY)})", UNARY)
        elif sign(count) == "-" and integer(sides(count)[1]) == 1 and sign(rounded := sides(count)[0]) == "+":
            yield from (keep(count, each) for each in sides(rounded) if code(each) != code(size))
    elif site.field in ("test", "expression", "left", "right") and _DROP_LAST.fullmatch(label(site)):
        is_negated = site.parent is not None and level(site.parent) == NOT and site.parent.field == "test"
        test = site.parent if is_negated and site.parent else site
        if test.field == "test" or isinstance(site.parent_node, (cst.BooleanOperation, cst.UnaryOperation)):
            yield from (Edit(span(test), value, value) for value in ("False", "True"))


def _keeping_the_rest(call: Call) -> Iterator[Edit]:
    if call.full.startswith("torch.utils.data.") and call.name in ("DataLoader", "DistributedSampler"):
        size = call.argument(1, "batch_size")
        if call.name != "DataLoader" or (size and constant(size) != "None" and integer(size) != 1):
            yield from add(call, "drop_last=True")
    elif call.name == "ceil" and len(call.operands) == 1 and sign(share := call.operands[0]) == "/":
        if any(is_named(pattern, sides(share)[1]) for pattern in (_BATCH, STRIDE, WINDOW)):
            yield replace(
                call.site, f"{text(sides(share)[0], PRODUCT)} // {text(sides(share)[1], UNARY)}", PRODUCT
            )
    elif range_at(call.site) and len(call.operands) == 3:
        _, end, step = call.operands
        if is_named(_BATCH, step) and not any(occurrences(end, step)):
            yield offset(end, f"- {text(step)} + 1")
