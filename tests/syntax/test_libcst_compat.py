"""What we rely on in libcst's private API."""

import libcst as cst
import pytest

from mutascope.syntax.libcst_compat import parse_module, positions_and_code

REFUSED = "x = a or(b if c else d)\n"
CODE = f"""\
@cache  # é
def f(a, *, b=(1, 2)):
\tif a < b: return f"{{a!r:>{{b}}}}"
\treturn [
  each for each in a
\t]
{REFUSED}"""


def test_validation_is_off_only_while_we_parse():
    assert parse_module(REFUSED).code == REFUSED
    with pytest.raises(cst.CSTValidationError):
        cst.Name("")


def test_the_private_and_the_public_way_give_the_same_positions(monkeypatch):
    module, found = parse_module(CODE), []
    for version in ("1.8.0", "99.0.0"):
        monkeypatch.setattr(cst, "LIBCST_VERSION", version)
        positions, code = positions_and_code(module)
        found.append(dict(positions))
        assert code == CODE
    assert found[0] == found[1]
    assert found[0][module.body[1]].start.line == 7
