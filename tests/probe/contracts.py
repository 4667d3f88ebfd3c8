"""Checks that the private APIs in `probe.compat` behave as expected. `test_compat.py` runs this file."""

import ast
import ctypes
import dis
import functools
import importlib
import multiprocessing
import multiprocessing.forkserver
import os
import random
import subprocess
import sys
import textwrap
import types

import pytest
from compat import cpython, dict_versions, pytest_internals


def test_shared_generator_is_the_one_behind_the_module():
    cpython.shared_generator(random).seed(3)
    assert random.random() == random.Random(3).random()


def test_processes_of_multiprocessing_are_found():
    process = multiprocessing.get_context("forkserver").Process(target=int)
    assert cpython.start_method(process) == "forkserver"
    process.start()
    assert cpython.started_processes() == [process]
    process.join()
    helpers = cpython.helper_pids()
    assert len(helpers) == 2 and all(os.waitpid(pid, os.WNOHANG) == (0, 0) for pid in helpers)


def test_every_thread_that_runs_python_is_counted():
    before, libc, thread = cpython.count_thread_states(), ctypes.CDLL(None), ctypes.c_void_p()
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
    libc.pthread_create(ctypes.byref(thread), None, work, None)
    libc.pthread_join(thread, None)
    assert cpython.count_thread_states() == before + 2
    assert in_new_interpreter("assert cpython.count_thread_states() == 2") == ""


def test_asking_for_the_start_method_leaves_the_default_open():
    assert (
        in_new_interpreter("""
        import multiprocessing
        default = multiprocessing.get_all_start_methods()[0]
        assert cpython.start_method(multiprocessing.Process()) == default
        multiprocessing.set_start_method("spawn")
        print(cpython.start_method(multiprocessing.Process()))
    """)
        == "spawn"
    )


@pytest.mark.parametrize("function", ["dismiss_pools", "join_as_at_exit"])
def test_idle_pool_ends(function):
    assert (
        in_new_interpreter(f"""
        import concurrent.futures, threading
        pool = concurrent.futures.ThreadPoolExecutor()
        pool.submit(int).result()
        assert threading.active_count() == 2
        cpython.{function}()
        print(threading.active_count())
    """)
        == "1"
    )


def test_requests_for_loaded_modules_are_seen():
    assert (
        in_new_interpreter("""
        import importlib, json.decoder, os.path
        seen = []
        cpython.before_each_import(seen.append)
        import os.path as path
        from json.decoder import JSONDecoder
        importlib.import_module(".decoder", "json")
        print(seen.count("os.path"), seen.count("json.decoder"), path is os.path)
    """)
        == "1 2 True"
    )


def in_new_interpreter(code):
    command = [sys.executable, "-c", "from compat import cpython\n" + textwrap.dedent(code)]
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.parametrize("size", [None, 4])
def test_cached_values_are_found_without_the_table_of_links(size):
    cache = functools.lru_cache(size)(lambda number: [number])
    value, found = cache(1), cpython.cached_values(cache)
    assert any(each is value for each in found)
    assert not any(type(each) is dict and 1 in each for each in found)


@pytest.mark.parametrize(("code", "is_raised"), [("raise KeyError", True), ("{}[0]", False)])
def test_raise_statement_is_told_from_a_failed_operation(code, is_raised):
    with pytest.raises(KeyError) as error:
        exec(code)
    assert cpython.was_raised(error.tb) == is_raised


def test_frames_have_the_expected_names(tmp_path, monkeypatch):
    (tmp_path / "stack.py").write_text(
        "import traceback\nnames = [f.name for f in traceback.extract_stack()]"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert {cpython.IMPORT_FRAME, cpython.INNER_IMPORT_FRAME} <= set(
        importlib.import_module("stack").names[-6:]
    )
    calls = {}
    sys.settrace(lambda frame, *_: calls.update({frame.f_code.co_name: list(frame.f_locals.values())}))
    dis.get_instructions(in_new_interpreter)
    sys.settrace(None)
    assert calls[cpython.DIS_FRAME] == [in_new_interpreter]


def test_type_flags():
    own = type("Own", (), {}).__flags__
    assert own & cpython.HEAP_TYPE and not own & cpython.IMMUTABLE_TYPE
    assert not int.__flags__ & cpython.HEAP_TYPE
    assert int.__flags__ & cpython.IMMUTABLE_TYPE or sys.version_info < (3, 10)


def test_dict_versions_are_read_where_python_has_them():
    assert (sys.version_info < (3, 14)) == dict_versions.HAS_VERSIONS
    if dict_versions.HAS_VERSIONS:
        module = types.ModuleType("sample")
        read = dict_versions.version_reader([vars(module)])
        before = read()
        assert read() == before
        module.value = 1
        assert read() != before


def test_capture_files_are_those_behind_the_standard_streams(pytestconfig):
    files = pytest_internals.capture_files(pytestconfig)
    assert [os.fstat(each.fileno()).st_ino for each in files] == [
        os.fstat(number).st_ino for number in (1, 2)
    ]
    assert {each.fileno() for each in files} < pytest_internals.capture_descriptors(pytestconfig)


def test_fixture_names_include_those_asked_for_late(request):
    request.getfixturevalue("monkeypatch")
    assert "monkeypatch" in pytest_internals.fixture_names(request.node)


def test_shared_namespaces_hold_what_a_test_leaves_on_pytest(request):
    request.config.left = request.session.stash[pytest.StashKey()] = left = object()
    spaces, skipped = pytest_internals.shared_namespaces(request.node)
    assert sum(value is left for space in spaces for value in space.values()) == 2
    assert id(request.session.items) in skipped and id(left) not in skipped


def test_only_a_test_function_is_plain(request, pytester):
    (doctest,) = pytester.inline_genitems(pytester.maketxtfile(test_text=">>> 1\n1"))[0]
    assert pytest_internals.is_plain_test(request.node) and not pytest_internals.is_plain_test(doctest)


def test_cache_folder_is_moved(pytester, tmp_path):
    config = pytester.parseconfig()
    pytest_internals.set_cache_folder(config, str(tmp_path))
    assert config.getini("cache_dir") == str(tmp_path)


@pytest.mark.parametrize(
    "source", ["def test_func(): assert 0", "def setup_module(): 1/0\ndef test_func(): 0"]
)
def test_failure_is_described_by_our_function(pytester, source):
    item = pytester.getitem(source)
    pytest_internals.describe_failures(item, lambda *_, **__: "ours")
    assert [each.longrepr for each in run(item) if each.failed] == ["ours"]


def run(item, following=None):
    from _pytest.runner import runtestprotocol

    return runtestprotocol(item, log=False, nextitem=following)


def test_scoped_fixture_is_torn_down(pytester):
    first, second = pytester.getitems("""
        ended = []
        def teardown_module(): ended.append(1)
        def test_first(): pass
        def test_second(): pass
    """)
    run(first, second)
    assert not first.module.ended
    pytest_internals.tear_down_all(first.session)
    assert first.module.ended


def test_test_runs_again_on_a_new_instance_and_without_its_old_output(pytester):
    (item,) = pytester.getitems("""
        class TestOnce:
            def test_it(self):
                assert not hasattr(self, "used")
                self.used = True
    """)
    assert all(each.passed for each in run(item))
    item.add_report_section("call", "stdout", "old")
    pytest_internals.forget_run(item)
    assert all(each.passed and not each.sections for each in run(item))


@pytest.mark.skipif(pytest.version_tuple < (8, 4), reason="older releases do not fail on garbage")
@pytest.mark.filterwarnings("error")
def test_error_in_a_finalizer_is_raised(pytestconfig):
    garbage = type("Garbage", (), {"__del__": lambda _: 1 / 0})()
    garbage.cycle = garbage
    del garbage
    with pytest.raises(pytest.PytestUnraisableExceptionWarning):
        pytest_internals.raise_unraisable(pytestconfig)


def test_rewrite_can_be_wrapped(pytester, monkeypatch):
    module = sys.modules["_pytest.assertion.rewrite"]
    for name in ("rewrite_asserts", "PYC_TAIL"):  # monkeypatch restores them afterwards
        monkeypatch.setattr(module, name, getattr(module, name))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    asserts = {}

    def around(tree, file, rewrite):
        before = sum(isinstance(node, ast.Assert) for node in ast.walk(tree))
        rewrite()
        asserts[os.path.basename(file)] = before, sum(isinstance(node, ast.Assert) for node in ast.walk(tree))

    pytest_internals.around_rewrite(around, "tag")
    pytester.inline_run(pytester.makepyfile(test_wrapped="def test_it(): assert 1"))
    assert asserts["test_wrapped.py"] == (1, 0)
    assert list(pytester.path.glob("__pycache__/test_wrapped.tag.*"))
