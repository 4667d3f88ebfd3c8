"""Parity in half precision finds errors of a few percent, and passes what only rounds differently."""

import copy

import pytest
import torch
from torch import nn

from benchmarks.half_precision import LAYERS, Model
from mutascope.golden import check_parity

HALF = pytest.mark.parametrize(("dtype", "share"), [(torch.float16, 0.02), (torch.bfloat16, 0.05)])
INPUT = {"x": (16, 16)}


@pytest.fixture(autouse=True)
def one_thread():
    """Use one thread. More only slow down such small operations, especially on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def scaled(tensor, forwards=1.0, backwards=1.0):
    wide = tensor.float()
    return (wide.detach() * forwards + (wide - wide.detach()) * backwards).to(tensor.dtype)


def tanh(x):
    return x.tanh()


def failures(outcome):
    return {each.path: each.message for each in outcome.differences if each.status == "failed"}


@HALF
@pytest.mark.parametrize(("path", "way"), [("output", "forwards"), ("grad.x", "backwards")])
@pytest.mark.parametrize(("sign", "word"), [(1, "large"), (-1, "small")])
def test_a_wrong_factor_is_named(dtype, share, path, way, sign, word):
    outcome = check_parity(tanh, lambda x: scaled(x.tanh(), **{way: 1 + sign * share}), INPUT, dtype=dtype)
    assert list(failures(outcome)) == [path] and outcome.used > 1
    assert outcome.message.startswith(f"{path}: as a whole it is") and f"% too {word}" in outcome.message
    value = next(each for each in outcome.as_json()["values"] if each["path"] == path)
    assert value["overall"]["scale"] == pytest.approx(sign * share, rel=0.1)


@HALF
def test_errors_in_both_directions_and_in_one_element_are_found(dtype, share):
    factors = 1 + share * torch.randn(16, 16, generator=torch.Generator().manual_seed(0)).sign()
    outcome = check_parity(tanh, lambda x: scaled(x, backwards=factors).tanh(), INPUT, dtype=dtype)
    assert "of its norm" in failures(outcome)["grad.x"]

    (factors := torch.ones(128, 128))[5, 7] = 0
    outcome = check_parity(
        tanh, lambda x: scaled(x, backwards=factors).tanh(), {"x": (128, 128)}, dtype=dtype
    )
    assert outcome.message.startswith("grad.x[5, 7]: expected")


@HALF
def test_a_wrong_gradient_of_a_new_normalisation_layer_is_found(dtype, share):
    def layer(x, factor=1.0):
        return nn.functional.layer_norm(scaled(x, backwards=factor), [16])

    assert not failures(check_parity(layer, layer, INPUT, dtype=dtype))
    assert list(failures(check_parity(layer, lambda x: layer(x, 1 + share), INPUT, dtype=dtype))) == [
        "grad.x"
    ]


@HALF
def test_a_wrong_factor_is_found_behind_kinks(dtype, share):
    torch.manual_seed(0)
    reference = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 64))
    variant = copy.deepcopy(reference)
    variant[0].register_forward_pre_hook(lambda _, inputs: scaled(inputs[0], backwards=1 - share))
    outcome = check_parity(reference, variant, {"input": (64, 64)}, dtype=dtype)
    assert list(failures(outcome)) == ["grad.input"] and "too small" in outcome.message


@HALF
def test_a_bug_that_the_reference_has_only_in_half_precision_is_no_excuse(dtype, share):
    def layer(x):
        return scaled(x, backwards=1 + share * (x.dtype == dtype)).tanh()

    assert "too large" in check_parity(layer, inputs=INPUT, dtype=dtype).message


@HALF
def test_inputs_that_are_given_in_half_precision_are_judged_alike(dtype, share):
    inputs = {"x": lambda: torch.randn(16, 16).to(dtype)}
    assert check_parity(tanh, lambda x: x.float().tanh().to(dtype), inputs)
    assert "too large" in check_parity(tanh, lambda x: scaled(x, backwards=1 + share).tanh(), inputs).message


def test_a_masks_filling_hides_nothing():
    def masked(x):
        return x.masked_fill(torch.ones(16, 16).triu().bool(), -1e9)

    outcome = check_parity(masked, lambda x: masked(scaled(x, 1.04)), INPUT, dtype=torch.bfloat16)
    assert "too large" in failures(outcome)["output"]


def test_a_formula_that_does_not_suit_the_dtype_fails():
    def variance(x):
        return x.square().mean(-1) - x.mean(-1).square()

    inputs = {"x": lambda: 30 + torch.randn(4, 64)}
    assert "output" in failures(check_parity(variance, inputs=inputs, dtype=torch.bfloat16))
    assert check_parity(lambda x: x.var(-1), inputs=inputs, dtype=torch.bfloat16)


def test_a_reference_that_refuses_nudged_inputs_is_still_held_to_its_scale():
    def picky(x):
        assert x.equal(x.half().to(x.dtype))
        return x.tanh()

    outcome = check_parity(picky, lambda x: scaled(x.tanh(), 1, 1.02), INPUT, dtype=torch.float16)
    assert "too large" in failures(outcome)["grad.x"]


def test_gradients_that_underflow_fail():
    outcome = check_parity(lambda x: x.tanh() * 1e-4 * 1e-4, inputs=INPUT, dtype=torch.float16)
    assert "grad.x" in failures(outcome)


def test_a_tolerance_of_the_users_widens_the_limits_where_it_applies():
    def check(**options):
        return check_parity(tanh, lambda x: scaled(x.tanh(), 1, 1.05), INPUT, dtype=torch.float16, **options)

    assert check(rtol=0.06) and check(tolerances=[{"key": "grad", "atol": 0.5}])
    assert not check(rtol=0.02) and not check(tolerances=[{"key": "output", "rtol": 0.5}])


@HALF
@pytest.mark.parametrize("name", LAYERS)
def test_right_layers_pass(dtype, share, name):
    layer = LAYERS[name]
    for seed, size in enumerate([(1, 1), (2, 3), (8, 16)]):
        torch.manual_seed(seed)
        inner = layer.build(size[1])
        reference, variant = Model(inner, layer.forward), Model(inner, layer.second or layer.forward)
        outcome = check_parity(reference, variant, {"x": size}, dtype=dtype, seeds=[seed])
        assert outcome, outcome.message


def test_imitating_rounding_leaves_the_users_tensors_and_generator_alone():
    layer, before = nn.Linear(16, 16), torch.get_rng_state()
    weight = layer.weight.detach().clone()

    def reference(x):
        return nn.functional.linear(x, layer.weight.to(x.dtype)).relu_()

    assert not check_parity(reference, lambda x: scaled(reference(x), 1, 1.1), INPUT, dtype=torch.float16)
    assert layer.weight.equal(weight) and layer.weight.grad is None and torch.get_rng_state().equal(before)
