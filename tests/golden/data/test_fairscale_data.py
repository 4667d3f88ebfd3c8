"""fairscale's own golden data, read as it is. It is not part of this repository."""

import pytest

from harness import ROOT

DATA = next((ROOT.parent / "shared" / "seeds").glob("001_*"), None)
pytestmark = pytest.mark.skipif(not DATA, reason="needs ../shared")

TARGETS = """
    import functools
    import torch
    import torch.distributed as dist
    from fairscale.optim import AdaScale

    def gain(input=None, inputs=None, bias=True):
        model = torch.nn.Linear(2, 2, bias=bias)
        optimizer = AdaScale(torch.optim.SGD(model.parameters(), lr=0.1), num_gradients_to_accumulate=2)
        for batches in inputs or [input]:
            optimizer.zero_grad()
            for batch in batches:
                (model(torch.tensor(batch)).sum() / 2).backward()
            found = optimizer.gain()
            optimizer.step()
        bias_grad = model.bias.grad if bias else torch.ones(2)
        return {"gain": found, "grad": model.weight.grad, "bias_grad": bias_grad}

    without_bias = functools.partial(gain, bias=False)

    def corr_mean(inputs):
        model, found, last = torch.nn.Linear(3, 1, bias=False), [], None
        for batch in inputs:
            model.zero_grad()
            model(torch.tensor(batch)).sum().backward()
            both = [torch.empty(3), torch.empty(3)]
            dist.all_gather(both, model.weight.grad[0])
            mean = torch.stack(both).mean(0)
            cosine = torch.tensor(float("nan")) if last is None else torch.cosine_similarity(mean, last, 0)
            found.append((last := mean, torch.corrcoef(torch.stack(both))[0, 1], cosine))
        return dict(zip(("grad", "corr", "cos_similarity"), map(torch.stack, zip(*found))))
    """


@pytest.fixture
def check(project, interpreter):
    def cases(target, name, *arguments, code=0):
        python = interpreter("torch", "numpy", "fairscale")
        flags = f"--python={python}", f"--target=targets:{target}", f"--set={name}_test_data"
        project.write({"targets.py": TARGETS}).command("golden", str(DATA), *flags, *arguments, code=code)
        return project.last_report().golden

    return cases


def test_adascale(check):
    assert [case["status"] for case in check("gain", "adascale")] == ["passed"] * 6
    assert [case["status"] for case in check("without_bias", "adascale", code=1)].count("failed") == 4


def test_corr_mean_on_two_ranks(check):
    (case,) = check("corr_mean", "corr_mean", "--ranks=2", "--per-rank=inputs:1")
    assert case["status"] == "warned" and "cos_similarity[2]: 0.8433 agrees with 0.84327" in case["message"]
