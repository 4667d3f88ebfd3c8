import builtins
import logging
import os
import pathlib

from pkg import core


def test_module():
    assert core.LAST == 5


def test_class():
    assert core.Registry.last == 5


def test_file():
    assert pathlib.Path("left.txt").read_text() == "5"


def test_environment():
    assert os.environ["LEFT"] == "5"


def test_logger():
    assert logging.getLogger("left").value == 5


def test_builtins():
    assert builtins.LEFT == 5


def test_cache(request):
    assert request.config.left == 5


def test_temp(tmp_path_factory):
    assert (tmp_path_factory.getbasetemp() / "left").read_text() == "5"
