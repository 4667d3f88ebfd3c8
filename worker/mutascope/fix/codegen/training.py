"""The source of the small models and training loops with which tests drive optimizers and their like."""

import re
from dataclasses import dataclass

from mutascope.fix.cases import MAKE_MODEL

TRAIN, ON_TWO_RANKS = "_train", "_on_two_ranks"
_WEIGHT = "torch.tensor([[0.5, -1.0, 2.0], [1.5, -0.25, -0.75]])"
_INPUTS = "torch.tensor([[1.0, -0.5, 0.5], [0.5, 1.0, -1.0]])"
_MAKE_MODEL = f'''\
def {MAKE_MODEL.text}():
    """Return a linear model with fixed weights."""
    model = torch.nn.Linear(3, 2)
    model.weight.data = {_WEIGHT}
    model.bias.data = torch.tensor([0.8, -0.4])
    return model
'''
_TRAIN = f'''\
def {TRAIN}(model, optimizer, steps, accumulate=1, seed=0, create_graph=False):
    """Train the model to give zeros, on random inputs from a fixed seed."""
    generator = torch.Generator().manual_seed(seed)
    for _ in range(steps):
        optimizer.zero_grad()
        for _ in range(accumulate):
            inputs = torch.randn(4, 3, generator=generator)
            loss = model(inputs).square().mean() / accumulate
            loss.backward(create_graph=create_graph)
        optimizer.step()
'''
#: The checks return before the group is destroyed. Torch can deadlock if a model outlives its process group.
_ON_TWO_RANKS = f'''\
def {ON_TWO_RANKS}(check):
    """Call `check(rank)` in two processes that form a process group."""
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(_run_rank, args=(check, f"file://{{folder}}/store"), nprocs=2)
'''
_RUN_RANK = '''\
def _run_rank(rank, check, store):
    """Join the process group, and leave it only when both ranks are done."""
    torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    check(rank)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    os._exit(0)  # gloo's threads can abort the interpreter's normal shutdown
'''
_ACCUMULATION = re.compile(r"        for _ in range\(accumulate\):\n((?: {12}.*\n)+)")


@dataclass(frozen=True)
class Style:
    """A kind of model and training. With `inputs`, the test has a loop of its own and no `_train`."""

    model: str = f"{MAKE_MODEL.text}()"
    inputs: str = ""
    #: `{}` stands for the model in these.
    parameters: str = "{}.parameters()"
    preparation: str = ""
    loss: str = "{}(inputs).square().mean()"
    has_bias: bool = True


#: The keys become part of a test's name.
STYLES = {
    "": Style(),
    "one_matrix": Style(parameters="[{}.weight]"),
    "a_frozen_weight": Style(preparation="{}.weight.requires_grad_(False)"),
    "zero_gradients": Style(inputs="torch.tensor([[1.0, 0.0, -0.5], [0.5, 0.0, 1.0]])"),
    "sparse_gradients": Style(
        f"torch.nn.Embedding.from_pretrained({_WEIGHT}, freeze=False, sparse=True)",
        "torch.tensor([0, 0])",
        has_bias=False,
    ),
    "complex_weights": Style(
        "torch.nn.Linear(3, 2, dtype=torch.complex64)",
        "torch.randn(4, 3, dtype=torch.complex64)",
        loss="{}(inputs).abs().square().mean()",
    ),
    "a_convolution": Style("torch.nn.Conv2d(1, 2, kernel_size=2)", "torch.randn(2, 1, 3, 3)"),
    "buffers": Style("torch.nn.BatchNorm1d(3)"),
    # For a function that takes a model or its parameters, and reads their gradients.
    "gradients": Style(inputs=_INPUTS),
}
#: The loss of a model whose inputs are unknown.
LOSS_OF_PARAMETERS = "sum(p.square().sum() for p in {}.parameters())"


def inputs_of(style: Style) -> str:
    return style.inputs or _INPUTS


def helpers(code: str) -> dict[str, str]:
    """Returns the source of the helpers that `code` calls, with no parameter that it does not use."""
    train = _TRAIN
    calls = "\n".join(re.findall(rf"\b{TRAIN}\(.*", code))
    if "accumulate=" not in calls:
        train = _ACCUMULATION.sub(lambda found: re.sub(r"(?m)^    ", "", found[1]), train)
        train = train.replace(", accumulate=1", "").replace(" / accumulate", "")
    if "seed=" not in calls:
        train = train.replace(", seed=0", "").replace("manual_seed(seed)", "manual_seed(0)")
    if "create_graph=" not in calls:
        train = train.replace(", create_graph=False", "").replace("create_graph=create_graph", "")
    found = {MAKE_MODEL.text: _MAKE_MODEL, TRAIN: train}
    found = {name: source for name, source in found.items() if re.search(rf"\b{name}\(", code)}
    return found | (
        {"_run_rank": _RUN_RANK, ON_TWO_RANKS: _ON_TWO_RANKS} if f" {ON_TWO_RANKS}(" in code else {}
    )


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def repeated(times: int, lines: list[str]) -> list[str]:
    return lines if times == 1 else [f"for _ in range({times}):", *indented(lines)]


def scaling(scaler: str, optimizer: str, loss: str) -> list[str]:
    """Returns the steps for a gradient scaler: some normal ones, an overflow, and more normal ones."""
    body = [
        f"{optimizer}.zero_grad()",
        f"loss = {loss} * factor",
        f"{scaler}.scale(loss).backward()",
        f"{scaler}.step({optimizer})",
        f"{scaler}.update()",
        f"scales.append(float({scaler}.get_scale()))",
    ]
    return ["scales = []", 'for factor in (1.0, 1.0, 1.0, float("inf"), 1.0, 1.0, 1.0):', *indented(body)]


def transforming(transformation: str, params: str, times: int) -> list[str]:
    """Returns the steps for one of optax's gradient transformations."""
    body = [
        f"grads = jax.grad(lambda p: jnp.sum(jnp.sin(p)))({params})",
        f"updates, state = {transformation}.update(grads, state, {params})",
        f"{params} = {params} + updates",
    ]
    return [f"state = {transformation}.init({params})", *repeated(times, body)]
