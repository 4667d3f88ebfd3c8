"""A file may act otherwise in the whole suite than alone. The verdict is that of the whole suite."""

import json
import textwrap

import pytest

from harness.interpreters import find_python
from harness.projects import by_line, set_aside

CONFIG = """
    import functools
    import os


    class Settings:
        def __init__(self):
            self.exact = False

        def enable(self):
            self.exact = True


    settings = Settings()
    FLAGS = {}


    @functools.lru_cache
    def cached():
        return Settings()
    """
#: What one file does, and the condition in which another sees it.
STATES = {
    "a variable": ("config.EXACT = True", "getattr(config, 'EXACT', False)"),
    "a method": ("config.settings.enable()", "config.settings.exact"),
    "an alias": ("flags = config.FLAGS; flags['exact'] = True", "config.FLAGS.get('exact')"),
    "a cached object": ("config.cached().enable()", "config.cached().exact"),
    "the environment": ("os.environ.update(PKG_EXACT='1')", "os.getenv('PKG_EXACT')"),
    "a file": ("open('exact_marker', 'w').close()", "os.path.exists('exact_marker')"),
    "a table by class": ("config.FLAGS[int] = True", "config.FLAGS.get(int)"),
    "a path": ("config.DATA = __import__('pathlib').Path('exact')", "getattr(config, 'DATA', None)"),
    "a subprocess's file": (
        "__import__('subprocess').run([sys.executable, '-c', 'open(\"model_1.pt\", \"w\")'], check=True)",
        "__import__('glob').glob('model_*.pt')",
    ),
    "a stub": ("sys.modules['absent_package'] = os", "'absent_package' in sys.modules"),
    "a setting": ("getattr(sys, 'set' + 'recursionlimit')(4321)", "sys.getrecursionlimit() == 4321"),
}
IMPORTS = "import os\nimport sys\n\nfrom pkg import config\n"


def file_with(body, head=IMPORTS):
    return f"{head}\n\ndef test_it():\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def verdicts_of_scale(project):
    return set().union(*by_line(project.run("--mutate=pkg/core.py::scale", "--operator=arithmetic")).values())


def mapped(project):
    return json.loads((project.root / ".mutascope/test-map.json").read_text())["files"]


@pytest.mark.parametrize(
    "kind", ["a method", "the environment", "a subprocess's file", "a stub", "a setting"]
)
def test_a_file_that_prepares_state_runs_with_the_survivor(large, kind):
    change, condition = STATES[kind]
    large.write(
        {
            "pkg/config.py": CONFIG,
            "pkg/core.py": f"{IMPORTS}\n\ndef scale(x):\n    return x * 3 if {condition} else 6\n",
            "tests/test_a.py": file_with(change),
            "tests/test_core.py": file_with("assert scale(2) == 6", "from pkg.core import scale\n"),
        }
    )
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


@pytest.mark.parametrize(("change", "condition"), STATES.values(), ids=STATES)
def test_state_that_leads_an_unrelated_file_to_the_mutant_is_seen(large, change, condition):
    report = (
        f"{IMPORTS}from pkg.core import scale\n\n\ndef six():\n    return scale(2) if {condition} else 6\n"
    )
    large.write(
        {
            "pkg/config.py": CONFIG,
            "pkg/report.py": report,
            "tests/test_a.py": file_with(change),
            "tests/test_report.py": file_with("assert report.six() == 6", "from pkg import report\n"),
        }
    )
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


REPORT = {
    "pkg/config.py": "EXACT = False\n",
    "pkg/report.py": f"{IMPORTS}from pkg.core import scale\n\n\ndef six():\n"
    "    return scale(2) if config.EXACT else 6\n",
    "tests/test_report.py": file_with("assert report.six() == 6", "from pkg import report\n"),
}
SESSION_FIXTURE = (
    "import pytest\n\nfrom pkg import config\n\n\n@pytest.fixture(scope='session')\ndef shared():\n"
)
COMPANIES = {
    "a session fixture holds it": {
        "conftest.py": f"{SESSION_FIXTURE}    config.EXACT = True\n    yield\n    config.EXACT = False\n",
        "tests/test_a.py": "def test_it(shared):\n    pass\n",
    },
    "it is in a session fixture": {
        "conftest.py": f"{SESSION_FIXTURE}    return {{'exact': False}}\n",
        "tests/test_a.py": "def test_it(shared):\n    shared['exact'] = True\n",
        "tests/test_b.py": "from pkg.report import scale as triple\n\n\n"
        "def test_it(shared):\n    assert not shared['exact'] or triple(2) == 6\n",
    },
    "the reader sets it later too": {
        "tests/test_a.py": file_with("config.EXACT = True"),
        "tests/test_report.py": REPORT["tests/test_report.py"]
        + "\n\ndef test_later():\n    report.config.EXACT = True\n",
    },
    "it is read at import": {
        "tests/test_a.py": file_with("pass", f"{IMPORTS}\nconfig.EXACT = True\n"),
        "pkg/report.py": f"{IMPORTS}from pkg.core import scale\n\nWAYS = [lambda x: 6]\nif config.EXACT:\n"
        "    WAYS[0] = scale\n\n\ndef six():\n    return WAYS[0](2)\n",
    },
    "it is a test file's variable": {
        "tests/test_a.py": file_with("TRAINED.append(1)", "TRAINED = []\n"),
        "tests/test_b.py": file_with(
            "assert not TRAINED or triple(2) == 6",
            "from test_a import TRAINED\nfrom pkg.report import scale as triple\n",
        ),
    },
    "it is a subclass": {
        "pkg/base.py": "class Layer:\n    pass\n",
        "pkg/layers.py": "from pkg import base, core\n\n\n"
        "class Triple(base.Layer):\n    def forward(self):\n        return core.scale(2)\n",
        "tests/test_a.py": file_with(
            "assert all(each().forward() == 6 for each in Layer.__subclasses__())",
            "from pkg.base import Layer\n",
        ),
        "tests/test_zz.py": file_with("pass", "import pkg.layers\n"),
    },
    "a library holds it": {
        "tests/test_a.py": file_with("decimal.getcontext().prec = 9", "import decimal\n"),
        "pkg/report.py": "import decimal as exact\n\nfrom pkg.core import scale\n\n\n"
        "def six():\n    return scale(2) if exact.getcontext().prec == 9 else 6\n",
    },
}


@pytest.mark.parametrize("files", COMPANIES.values(), ids=COMPANIES)
def test_state_is_seen_wherever_it_is_kept_and_read(large, files):
    large.write(REPORT | files)
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_a_file_that_sets_a_variable_back_runs_with_the_one_that_changes_it(large):
    large.write(REPORT)
    large.replace("pkg/report.py", "scale(2) if config.EXACT else 6", "scale(2) if not config.EXACT else 6")
    large.write({"tests/test_a.py": file_with("config.EXACT = True")})
    large.write({"tests/test_b.py": file_with("config.EXACT = False")})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("tests/test_core.py", "core.scale(2)", "core.scale(2); from pkg import config; config.EXACT = True"),
        ("pkg/core.py", "return a + b", "__import__('pkg.config').config.EXACT = True; return a + b"),
    ],
)
def test_state_that_the_mutant_s_own_file_leaves_since_an_edit_is_seen(large, path, old, new):
    large.write(REPORT)
    large.replace("tests/test_core.py", "import core", "import config, core")
    assert verdicts_of_scale(large) == {"Survived"}
    large.replace(path, old, new)
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_what_a_fixture_sets_for_every_test_ties_no_files_together(large):
    fixture = "import pytest\n\nfrom pkg import config\n\n\n@pytest.fixture(autouse=True)\ndef exact():\n"
    large.write({"pkg/config.py": "EXACT = False\n", "conftest.py": f"{fixture}    config.EXACT = True\n"})
    large.write({"tests/test_core.py": file_with("core.scale(2)", "from pkg import core\n")})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Survived"}, 1)


def test_a_new_conftest_in_another_folder_makes_the_map_anew(large):
    large.write(REPORT)
    assert verdicts_of_scale(large) == {"Survived"}
    large.write({"tests/more/conftest.py": f"{IMPORTS}\nconfig.EXACT = True\n"})
    large.write({"tests/more/test_more.py": file_with("pass")})
    assert verdicts_of_scale(large) == {"Killed"}


def test_a_new_file_that_a_subprocess_would_find_makes_its_entry_anew(large):
    tool = "import glob\n\nfrom pkg import core\n\nassert not glob.glob('*.txt') or core.scale(2) == 6\n"
    test = file_with(SUBPROCESSES["-m"], "import subprocess\nimport sys\n")
    large.write({"pkg/tool.py": tool, "tests/test_zz.py": test})
    assert verdicts_of_scale(large) == {"Survived"}
    large.write({"new.txt": ""})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_objects_that_raise_when_they_are_inspected_do_not_disturb_the_map(large):
    odd = """
        class Proxy:
            __class__ = __dict__ = property(lambda self: 1 / 0)

            def __eq__(self, other):
                return self.missing

            def __hash__(self):
                return 1


        PROXY, TABLE = Proxy(), {}
        """
    test = file_with("odd.TABLE[odd.PROXY] = odd.LATE = odd.Proxy()", "from pkg import odd\n")
    large.write({"pkg/odd.py": odd, "tests/test_zz.py": test})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Survived"}, 1)
    assert {name for _, name, *_ in mapped(large)["tests/test_zz.py"]["leftovers"]} == {"LATE"}


def test_what_another_file_registers_at_import_is_seen(large):
    check = "assert all(each(2) == 6 for each in registry.ALL)"
    large.write(
        {
            "pkg/registry.py": "ALL = []\n",
            "pkg/plugin.py": "from pkg import core, registry\n\nregistry.ALL.append(core.scale)\n",
            "tests/test_all.py": file_with(check, "from pkg import registry\n"),
            "tests/test_zz.py": file_with("pass", "import pkg.plugin\n"),
        }
    )
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_a_result_that_the_mutant_stores_meets_only_its_readers(large):
    large.write(
        {
            "pkg/core.py": "SEEN = [6]\n\n\ndef scale(x):\n    SEEN.append(x * 3)\n",
            "tests/test_core.py": file_with("core.scale(2)", "from pkg import core\n"),
            "tests/test_later.py": file_with("assert seen[-1] == 6", "from pkg.core import SEEN as seen\n"),
        }
    )
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_a_result_that_stays_in_a_session_fixture_meets_its_other_users(large):
    fixture = "@pytest.fixture(scope='session')\ndef seen():\n    return [6]\n"
    storing = "def test_it(seen):\n    seen.append(core.scale(2))\n"
    large.write(
        {
            "conftest.py": f"import pytest\n\n\n{fixture}",
            "tests/test_core.py": f"from pkg import core\n\n\n{storing}",
            "tests/test_later.py": "def test_it(seen):\n    assert seen[-1] == 6\n",
        }
    )
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_settings_that_the_mutant_leaves_as_they_were_need_no_other_file(large):
    core = "import logging\n\n\ndef scale(x):\n    logging.getLogger('pkg').setLevel(10)\n    return x * 3\n"
    conftest = """
        import decimal

        import pytest


        @pytest.fixture(autouse=True)
        def precision():
            decimal.getcontext().prec = 10
        """
    test = file_with("core.scale(2)", "from pkg import core\n")
    large.write({"pkg/core.py": core, "conftest.py": conftest, "tests/test_core.py": test})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Survived"}, 1)


def test_only_the_tests_that_change_a_library_s_setting_join_the_survivor(large):
    core = "import decimal\n\n\ndef scale(x):\n    return x * 3 if decimal.getcontext().prec == 9 else 6\n"
    setter = "\n\ndef test_precision():\n    import decimal\n\n    decimal.getcontext().prec = 9\n"
    (large.root / "tests/test_a.py").write_text((large.root / "tests/test_slow.py").read_text() + setter)
    test = file_with("assert core.scale(2) == 6", "from pkg import core\n")
    large.write({"pkg/core.py": core, "tests/test_core.py": test})
    large.command("map", f"--python={large.python}")
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 2)


SUBPROCESSES = {
    "-c": "subprocess.run([sys.executable, '-c', 'from pkg import tool; tool.main()'], check=True)",
    "-m": "subprocess.run([sys.executable, '-m', 'pkg.tool'], check=True)",
    "spawn": """
        process = multiprocessing.get_context('spawn').Process(target=tool.main)
        process.start()
        process.join()
        assert process.exitcode == 0
        """,
    "a shell": "subprocess.run(f'{sys.executable} -m pkg.tool', shell=True, check=True)",
    "no environment": "subprocess.run([sys.executable, '-S', '-m', 'pkg.tool'], env={}, check=True)",
}


@pytest.mark.parametrize("kind", SUBPROCESSES)
def test_the_map_follows_python_subprocesses_or_knows_that_it_cannot(large, kind):
    tool = "from pkg import core\n\n\ndef main():\n    assert core.scale(2) == 6\n\n\n"
    head = "import multiprocessing\nimport subprocess\nimport sys\n\nfrom pkg import tool\n"
    script = f"{tool}if __name__ == '__main__':\n    main()\n"
    large.write({"pkg/tool.py": script, "tests/test_zz.py": file_with(SUBPROCESSES[kind], head)})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)
    entry = mapped(large)["tests/test_zz.py"]
    if kind in ("a shell", "no environment"):
        assert entry["is_blind"]
    else:
        assert (entry.get("is_blind"), entry["functions"]["pkg/core.py"]) == (None, ["scale"])


def test_a_subprocess_that_does_not_run_the_mutant_is_left_out(large):
    start = (
        "import subprocess, sys\n    subprocess.run([sys.executable, '-c', 'import pkg.core'], check=True)"
    )
    large.replace("tests/test_slow.py", "time.sleep(", f"{start}\n    time.sleep(")
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Survived"}, 1)


def test_a_subprocess_that_reads_the_source_is_not_left_out(large):
    check = "assert 'x * 3' in open('pkg/co' + 're.py').read()"
    body = f"subprocess.run([sys.executable, '-c', {check!r}], check=True)"
    large.write({"tests/test_zz.py": file_with(body, "import subprocess\nimport sys\n")})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)


def test_code_that_runs_only_in_a_native_thread_is_not_ruled_out(large):
    native = """
        import ctypes

        from pkg.core import scale


        def six():
            found, thread, libc = [], ctypes.c_void_p(), ctypes.CDLL(None)
            work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: found.append(scale(2)))
            libc.pthread_create(ctypes.byref(thread), None, work, None)
            libc.pthread_join(thread, None)
            return found[0]
        """
    test = file_with("assert native.six() == 6", "from pkg import native\n")
    threaded = file_with("threading.Timer(0, print).start()", "import threading\n")
    large.write({"pkg/native.py": native, "tests/test_zz.py": test, "tests/test_timer.py": threaded})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)
    assert [path for path, each in mapped(large).items() if "has_native_threads" in each] == [
        "tests/test_zz.py"
    ]


def test_a_red_test_that_cannot_lead_to_the_mutant_does_not_run_again(large):
    large.replace("tests/test_slow.py", '== "A"', '== "B"')
    large.write({"tests/test_more.py": file_with("import time\ntime.sleep(2.1)", "")})
    large.command("map", f"--python={large.python}")
    before = large.slow_runs()
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Survived"}, before)


def test_a_file_is_mapped_again_once_the_import_that_broke_it_is_gone(large):
    large.write(
        {
            "pkg/report.py": "import absent_package\nfrom pkg.core import scale as triple\n",
            "tests/test_zz.py": file_with("assert report.triple(2) == 6", "from pkg import report\n"),
        }
    )
    assert verdicts_of_scale(large) == {"Survived"}
    large.replace("pkg/report.py", "import absent_package\n", "")
    assert (verdicts_of_scale(large), set_aside(large.last_report())) == ({"Killed"}, [])


@pytest.mark.parametrize(("version", "needs"), [("3.9", "pytest-7"), ("3.14", "pytest")])
def test_the_oldest_and_the_newest_python_are_mapped_alike(large, interpreter, version, needs):
    large.python = interpreter(needs, base=find_python(version))
    start = "subprocess.run([sys.executable, '-c', 'import pkg.text'], check=True)\nconfig.EXACT = True"
    large.write(REPORT | {"tests/test_a.py": file_with(start, f"import subprocess\n{IMPORTS}")})
    assert (verdicts_of_scale(large), large.slow_runs()) == ({"Killed"}, 1)
    entry = mapped(large)["tests/test_a.py"]
    assert [name for _, name, *_ in entry["leftovers"]] == ["EXACT"]
    # Python 3.9 does not show a subprocess its command line, so the helpers of multiprocessing look like any.
    assert (entry.get("is_blind", False), "has_native_threads" in entry) == (version == "3.9", False)
