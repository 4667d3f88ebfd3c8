"""What the ML operators make beyond their examples, and what they leave alone."""

import ast
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mutascope.mutate import generate as generating
from mutascope.mutate.generate import generate
from mutascope.mutate.operators import OPERATORS
from mutascope.syntax.source import SourceFile

ML = [each for each in OPERATORS if "ml" in each.families]
NAMES = [each.name for each in ML]
IMPORTS = "import copy, math, torch, jax\nimport numpy as np\nimport torch.nn.functional as F\n"


def mutated(text, *operators):
    return [
        each.content().decode() for each in generate(SourceFile("a.py", text), operators=operators or NAMES)
    ]


def function(body, head=IMPORTS):
    return f"{head}def f(self, x, y, a, b, n, mask):\n{textwrap.indent(body, '    ')}\n"


@pytest.mark.parametrize(
    ("operator", "before", "after"),
    [
        ("change-axis", "import torch as th\nth.sum(a, 1)", "import torch as th\nth.sum(a, 0)"),
        ("change-axis", "from torch import softmax as s\ns(a, 2)", "from torch import softmax as s\ns(a, 1)"),
        ("change-axis", "s = torch.softmax\ns(a, 2)", "s = torch.softmax\ns(a, 1)"),
        (
            "drop-all-reduce",
            "import torch.distributed as d\nd.reduce(a)",
            "import torch.distributed as d\npass",
        ),
        ("drop-copy", "from copy import deepcopy as c\nb = c(a)", "from copy import deepcopy as c\nb = a"),
        (
            "reuse-key",
            "from jax import random\na, b = random.split(n)",
            "from jax import random\na, b = n, n",
        ),
        (
            "loss-normalisation",
            "from torch import mean as m\nloss = m(a)",
            "from torch import mean as m\nloss = torch.sum(a)",
        ),
        ("drop-copy", "return torch.clone(x if a else y).T", "return (x if a else y).T"),
        ("drop-detach", "return -torch.detach(x - y) ** 2", "return -(x - y) ** 2"),
        ("drop-epsilon", "return a / (b * x + 1e-8)", "return a / (b * x)"),
        ("drop-mask", "x += (1 - mask) * -1e9", "pass"),
        ("drop-mask", "return x.at[mask].set(0)", "return x"),
        ("drop-mask", "return x[mask].mean()", "return x.mean()"),
        ("drop-keepdim", "return x.std(1, False, True)", "return x.std(1, False, False)"),
        ("flip-unbiased", "return x.std(1, False, True)", "return x.std(1, True, True)"),
        ("move-epsilon", "return x * (y + 1e-5) ** -0.5", "return x * (y ** -0.5 + 1e-5)"),
        ("move-epsilon", "return y.sqrt() / n + self.eps", "return (y + self.eps).sqrt() / n"),
        ("add-softmax", "return F.cross_entropy(x / n, y)", "return F.cross_entropy((x / n).softmax(-1), y)"),
        (
            "swap-repeat",
            "return (x + y).repeat_interleave(a + b, 0)",
            "return torch.cat([(x + y)] * (a + b), dim=0)",
        ),
        ("drop-training-guard", "if not self.training: return x", "if False: return x"),
        ("drop-training-guard", "if n == 0 or not self.training: return x", "if n == 0: return x"),
        ("drop-last", "return (n + a.batch_size - 1) // a.batch_size", "return n // a.batch_size"),
        # Comments and trailing commas stay.
        ("swap-gelu", "return F.gelu(\n  x,  # why\n)", 'return F.gelu(\n  x, approximate="tanh",  # why\n)'),
        ("drop-generator", "torch.rand(\n  n,\n  generator=a,\n)", "torch.rand(\n  n,\n)"),
        ("drop-generator", "torch.rand(\n  generator=a,\n  size=n,\n)", "torch.rand(\n  size=n,\n)"),
        ("drop-generator", "torch.rand(n,  # why\n  generator=a,\n)", "torch.rand(n,  # why\n  )"),
        ("drop-generator", "x.normal_(generator=a,)", "x.normal_()"),
        ("drop-copy", "return copy.deepcopy(  # why\n  x,\n)", "return (  # why\n  x)"),
        ("drop-detach", "return torch.detach(x +\n  y)", "return (x +\n  y)"),
        ("drop-no-grad", "with (torch.no_grad()):  # why\n  a(x)", "if True:  # why\n  a(x)"),
        (
            "swap-steps",
            "self.opt.step()  # one\n# between\nif a:\n  self.scheduler.step()  # two",
            "if a:\n  self.scheduler.step()  # two\n# between\nself.opt.step()  # one",
        ),
    ],
)
def test_spellings(operator, before, after):
    assert mutated(function(before), operator) == [function(after)]


@pytest.mark.parametrize(
    ("operator", "body"),
    [
        ("change-axis", "return a.softmax(dim=-1)"),
        ("drop-keepdim", "return a - a.mean(1, keepdim=True)"),
        ("drop-mask", "return a.masked_fill(b, 0)"),
        ("drop-copy", "return a.detach().clone()"),
        ("drop-upcast", "return a.float().sum()"),
        ("drop-eval", "self.model.eval()"),
        ("swap-decay", "return self.decay * a + (1 - self.decay) * b"),
    ],
)
def test_unmistakable_code_needs_no_import(operator, body):
    assert mutated(function(body, head=""), operator)


@pytest.mark.parametrize(
    "body",
    [
        "return sum(a, 1), max(a, 0), eval(a), x[int(a)]",
        "import itertools\nreturn itertools.repeat(a, 3)",
        "import git\nsource = git.Repo(a)\nreturn source.clone(), self.repo.clone()",
        "x = {'a': 1}\nreturn x.copy(), dict(eps=self.eps), a.format(eps=self.eps)",
        "def g(inputs: list, x: str):\n  inputs = inputs + [1]\n  return inputs.copy(), x[1:], x[:-1]",
        "a, b = x.split()\na, b = x.split(',')\na, b = x.split(y, 1)",
        "for k, v in a.items(): attend(k, v)",
        "return x.shape[1:], x.size()[:-1], '-' * self.scale",
        "import re\nreturn re.compile(a).sub('', x)",
        "from pathlib import Path\nreturn Path(a) / self.scale",
        "import pandas as pd\nt = pd.read_csv(a)\nreturn t.mean(axis=0), t['loss'].std(), t.T, t.iloc[:, 1:]",
        "def g(F, np): return F.gelu(1), np.random.default_rng(1)",
        "torch = a\nwith torch.no_grad(): b()",
        "return self.expr.eval(), a.eval(b)",
        "assert x.sum(1).all(), f'{x.softmax(1)}'",
    ],
)
def test_look_alikes_are_left_alone(body):
    assert mutated(function(body)) == []


def test_file_without_arrays_is_left_alone():
    body = """
        self.count += 1
        self.conn.eval()
        g(a, eps=self.eps), max(a, 1e-9), a * mask, a.transpose(), a.repeat(2), a.mean(), a.T, a[1:]
        return copy.deepcopy(a), a.clone(), a.detach(), x.copy(), x * self.scale, a + 1e-9, int(a * 0.5)
    """
    assert mutated(function(textwrap.dedent(body), head="import copy, socket\n")) == []


@pytest.mark.parametrize(
    ("operator", "body"),
    [
        ("change-axis", "return x.flatten().sum(0), torch.max(x, y), jax.lax.max(x, 0)"),
        ("drop-keepdim", "return x - x.mean(0, keepdim=True)"),
        ("drop-detach", "return x.detach().cpu().numpy(), x.detach().item(), x.data.detach()"),
        ("drop-detach", "with torch.no_grad(): return x.detach()"),
        ("drop-copy", "return (x + 1).clone(), x.clone() * 2, jax.numpy.ones(n).copy()"),
        ("drop-upcast", "return (x > 0).float(), mask.float(), x.float() @ y"),
        ("drop-no-grad", "with torch.no_grad(): self.weight.add_(x)"),
        ("drop-no-grad", "with torch.no_grad(): return a(x).numpy()"),
        ("drop-keyword", "def g(x, eps): ...\nreturn g(x, eps=self.eps), torch.softmax(x, dim=self.dim)"),
        ("drop-all-reduce", "return torch.distributed.all_reduce(x, async_op=True), jax.lax.psum(1, a)"),
        ("drop-epsilon", "eps = torch.randn(n)\nreturn x + eps"),
        ("make-in-place", "h = torch.ones(n)\nreturn h.exp(), self.weight.clamp(0), jax.numpy.exp(x)"),
        ("make-in-place", "return torch.tanh(x[mask_inner]), x[x > 0].log()"),
        ("swap-repeat", "return x.unsqueeze(0).repeat(n, 1), x.repeat(1, 1)"),
        ("swap-tensors", "return F.mse_loss(self.pred, self.target), (self.pred - self.target) ** 2"),
        ("loss-normalisation", "loss = mask.sum()"),
        ("swap-decay", "return x * (1 - self.weight_decay), x.lerp(y, 0.5)"),
        ("insert-detach", "with torch.no_grad(): return x + x.relu()"),
        ("skip-layer", "return self.proj(x), torch.norm(x)"),
        ("swap-steps", "self.opt.step()\nloss = a(x)\nself.scheduler.step(loss)"),
        ("drop-copy", "return copy.deepcopy(x, (a := {}))"),
    ],
)
def test_equivalents_and_sure_crashes_are_left_out(operator, body):
    assert mutated(function(body), operator) == []


def test_star_import_is_followed_but_hides_no_builtin():
    assert mutated("from numpy import *\nmean(a, 0), max(a, 0)") == [
        "from numpy import *\nmean(a, 1), max(a, 0)"
    ]


def test_nothing_is_made_that_would_need_an_import():
    assert mutated("from optax import softmax_cross_entropy as ce\nce(x, y)", "add-softmax") == []


def test_long_chain_of_assignments_keeps_its_general_mutants():
    body = "x0 = x\n" + "".join(f"x{i + 1} = x{i}\n" for i in range(600)) + "return x600.exp() + 1"
    assert len(mutated(function(body), "arithmetic")) == 1


def test_moved_statements_are_placed_on_all_their_lines():
    text = "def f():\n  if a:\n    scaler.unscale_(opt)\n  g()\n  clip_grad_norm_(p, 1)\n  h()\n"
    (found,) = generate(SourceFile("a.py", text), operators=["clip-before-unscale"])
    assert (found.placement.lines, found.placement.function) == ((2, 5), "f")


EXAMPLES = [before for each in ML for before, _ in each.examples]
EXPRESSIONS = [each for each in EXAMPLES if [type(node) for node in ast.parse(each).body] == [ast.Expr]]
PLACES = ["y = {}", "return({})", "y = -{} ** 2", "g(*{}, k=1)", "y = [{} for _ in z]", "y = a if {} else b"]


@given(
    st.builds(str.format, st.sampled_from(PLACES), st.sampled_from(EXPRESSIONS)) | st.sampled_from(EXAMPLES),
    st.sampled_from([", ", ",  # note\n  ", ",\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_every_edit_compiles_and_keeps_comments_and_line_endings(statement, comma, newline):
    depth, spread = 0, ""
    for character in statement.replace(", ", ","):
        depth += (character in "([") - (character in ")]")
        spread += comma if character == "," and depth and spread.count('"') % 2 == 0 else character
    source = SourceFile("a.py", function(spread).replace("\n", newline))
    # Bypass `generate`, which would silently drop mutants that do not compile.
    for each in generating._candidates(source, (), NAMES):
        text = each.content().decode()
        compile(text, "a.py", "exec")
        assert text.count("\n") == text.count(newline)
        assert text.count("# note") == source.text.count("# note") or each.mutant.replacement == "pass"
