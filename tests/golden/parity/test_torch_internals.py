"""The private APIs of torch that simulated rounding relies on. A release that changes them fails here."""

import torch

from mutascope.golden.parity.random_rounding import TorchDispatchMode


def test_a_dispatch_mode_sees_the_forward_and_the_backward_pass_and_can_replace_results():
    seen = []

    class Doubling(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            seen.append(operation.overloadpacket)
            result = operation(*arguments, **(options or {}))
            return 2 * result if operation.overloadpacket is torch.ops.aten.cos else result

    x = torch.zeros((), requires_grad=True)
    with Doubling():
        x.sin().backward()
    assert torch.ops.aten.sin in seen and x.grad == 2


def test_a_schema_tells_new_tensors_from_views_and_from_writes_in_place():
    aten = torch.ops.aten
    operations = aten.add.Tensor, aten.t.default, aten.add_.Tensor
    (new,), (view,), (written,) = (operation._schema.returns for operation in operations)
    assert new.alias_info is None
    assert not view.alias_info.is_write
    assert written.alias_info.is_write
