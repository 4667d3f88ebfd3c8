import os
import pathlib
import shutil

from pkg import core


def test_is_clean():
    core.unchecked()
    assert not os.path.exists("litter.txt")


def test_delete():
    if core.may_delete():
        shutil.rmtree("data")
        shutil.rmtree("pkg")
        os.remove(__file__)
    assert pathlib.Path("data/table.txt").read_text() == "5\n"


def test_litter():
    if core.may_litter():
        pathlib.Path("litter.txt").touch()
