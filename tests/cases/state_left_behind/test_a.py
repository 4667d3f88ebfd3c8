import builtins
import logging
import os
import pathlib

from pkg import core


def test_module():
    core.LAST = core.for_module(2, 3)


def test_class():
    core.Registry.last = core.for_class(2, 3)


def test_file():
    pathlib.Path("left.txt").write_text(str(core.for_file(2, 3)))


def test_environment():
    os.environ["LEFT"] = str(core.for_environment(2, 3))


def test_logger():
    logging.getLogger("left").value = core.for_logger(2, 3)


def test_builtins():
    builtins.LEFT = core.for_builtins(2, 3)


def test_cache(request):
    request.config.left = core.for_cache(2, 3)


def test_temp(tmp_path_factory):
    (tmp_path_factory.getbasetemp() / "left").write_text(str(core.for_temp(2, 3)))
