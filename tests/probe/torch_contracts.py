"""Checks that `probe.compat.torch_internals` matches the installed torch. `test_compat.py` runs this file."""

import sys
import traceback

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils.flop_counter import FlopCounterMode

from mutascope.probe.compat import torch_internals


def test_use_of_cuda_is_read_from_the_flag_that_torch_goes_by(monkeypatch):
    assert not torch_internals.uses_cuda() and not torch.cuda.is_initialized()
    monkeypatch.setattr(torch.cuda, "_initialized", True)
    assert torch_internals.uses_cuda() and torch.cuda.is_initialized()


def test_the_variable_makes_torch_ask_nvml(monkeypatch):
    monkeypatch.setenv(torch_internals.NVML_CHECK, "1")
    assert torch.cuda._nvml_based_avail()


def test_writes_in_place_are_counted():
    tensor = torch.zeros(2)
    before = torch_internals.write_count(tensor)
    assert torch_internals.write_count(tensor.add_(1)) == before + 1


@pytest.mark.filterwarnings("ignore")
def test_both_kinds_of_tracing_are_noticed():
    answers = [torch_internals.is_tracing(torch)]

    def traced(tensor):
        answers.append(torch_internals.is_tracing(torch))
        return tensor + 1

    torch.jit.trace(traced, torch.zeros(1), check_trace=False)
    with FlopCounterMode(display=False):
        traced(torch.zeros(1))
    assert answers == [False, True, True]


def test_overrides_can_be_turned_off():
    class Refusing(TorchFunctionMode):
        def __torch_function__(self, *_, **__):
            raise LookupError

    with Refusing():
        with torch_internals.without_overrides(torch):
            torch.zeros(1)
        with pytest.raises(LookupError):
            torch.zeros(1)


def test_the_wrapper_around_step_is_recognised():
    class Own(torch.optim.Optimizer):
        def step(self):
            pass

    before = Own.step
    Own([torch.zeros(1)], {})
    assert torch_internals.is_hooked_step(Own.step, before)
    assert not torch_internals.is_hooked_step(before, None)


def test_global_hooks_are_kept_in_the_listed_dicts():
    from torch.nn.modules import module

    optimizer = sys.modules["torch.optim.optimizer"]
    with (
        module.register_module_forward_hook(print),
        module.register_module_forward_pre_hook(print),
        module.register_module_full_backward_hook(print),
        optimizer.register_optimizer_step_pre_hook(print),
        optimizer.register_optimizer_step_post_hook(print),
    ):
        for name, attributes in torch_internals.GLOBAL_HOOKS.items():
            assert all(len(getattr(sys.modules[name], each)) == 1 for each in attributes)


def test_members_of_a_module_are_in_the_listed_dicts():
    layer = torch.nn.BatchNorm1d(2)
    layer.inner = torch.nn.ReLU()
    names = {name for kind in torch_internals.MODULE_MEMBERS for name in vars(layer)[kind]}
    assert {"weight", "running_mean", "inner"} <= names


def test_comparison_within_gradcheck_is_watched_only_in_the_block():
    calls, point = [], torch.ones(1, dtype=torch.float64, requires_grad=True)
    with torch_internals.watching_gradcheck(lambda *call: calls.append(call)):
        torch.autograd.gradcheck(torch.square, point, rtol=0.25, atol=0.5)
    torch.autograd.gradcheck(torch.square, point)
    ((_, (one, other, rtol, atol), _, answer),) = calls
    assert (one.item(), other.item(), rtol, atol, answer) == (
        pytest.approx(2),
        pytest.approx(2),
        0.25,
        0.5,
        True,
    )


def test_seeding_is_noticed_before_it_happens():
    torch.manual_seed(1)
    seeds = []
    torch_internals.before_manual_seed(torch, lambda: seeds.append(torch.initial_seed()))
    torch.manual_seed(2)
    assert seeds == [1]


def test_seeding_goes_through_the_stand_in(monkeypatch):
    monkeypatch.setattr(torch.random, "default_generator", torch.default_generator)  # restored afterwards
    seeds = []
    torch_internals.patchable_generator(torch).manual_seed = seeds.append
    torch.manual_seed(3)
    assert seeds == [3]


def test_seeding_formats_no_stack(monkeypatch):
    stacks = []
    monkeypatch.setattr(traceback, "format_stack", lambda: stacks.append(1) or [])
    torch.manual_seed(4)
    before = len(stacks)
    torch_internals.make_seeding_cheap()
    torch.manual_seed(5)
    assert len(stacks) == before > 0


def test_saving_opens_its_file_through_the_wrapped_writer(monkeypatch, tmp_path):
    opened = []

    def wrap(original):
        return lambda target, *rest: opened.append(str(target)) or original(target, *rest)

    monkeypatch.setattr(torch._C, "PyTorchFileWriter", torch._C.PyTorchFileWriter)
    torch_internals.wrap_file_writer(wrap)
    torch.save({}, tmp_path / "state.pt")
    assert opened == [str(tmp_path / "state.pt")]


def test_a_call_of_a_module_reaches_forward_through_the_known_methods():
    class Layer(torch.nn.Module):
        def forward(self):
            return tuple(frame.name for frame in traceback.extract_stack()[-3:-1])

    assert Layer()() == torch_internals.MODULE_CALLS


def test_tensors_can_be_read_under_function_transforms():
    seen = []

    def function(tensor):
        with torch_internals.without_transforms():
            seen.append((torch_internals.unwrapped(tensor).detach() + 0).tolist())
        return tensor.sum()

    torch.vmap(torch.func.grad(function))(torch.tensor([[1.0], [2.0]]))
    assert seen == [[[1.0], [2.0]]]


def test_a_tensor_with_its_own_dispatch_is_recognised():
    with FakeTensorMode():
        fake = torch.zeros(1)
    assert torch_internals.has_own_dispatch(fake) and not torch_internals.has_own_dispatch(torch.zeros(1))
