import importlib.util
import os
import sys

import pkg.core

sys.path.insert(0, os.path.join(os.path.dirname(__file__), "pkg"))
import core


def test_first_name():
    pkg.core.add(2, 3)


def test_second_name():
    assert core.add(2, 3) == 5


def test_loaded_by_path():
    spec = importlib.util.spec_from_file_location("third", pkg.core.__file__)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert module.scale(3) == 6
