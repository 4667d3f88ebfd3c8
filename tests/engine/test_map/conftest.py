import pytest

from mutascope.engine.parts.other_files import QUICK_SECONDS

CORE = """
    LIMIT = 10


    def add(a, b):
        return a + b


    def scale(x):
        return x * 3


    def capped(x):
        return min(x, LIMIT)
    """


@pytest.fixture
def large(project, tmp_path):
    """A project whose file `test_slow.py` notes each of its runs, and is too slow to be run just in case."""
    log = tmp_path / "slow.log"
    log.touch()
    project.slow_runs = lambda: len(log.read_text())
    files = {
        "pkg/__init__.py": "",
        "pkg/core.py": CORE,
        "pkg/text.py": "def shout(text):\n    return text.upper()\n",
        "tests/test_core.py": """
            from pkg import core


            def test_add():
                assert core.add(2, 3) == 5


            def test_scale():
                core.scale(2)


            def test_capped():
                assert core.capped(1) == 1
            """,
        "tests/test_slow.py": f"""
            import time

            from pkg import text


            def test_slow():
                with open({str(log)!r}, "a") as log:
                    log.write(".")
                time.sleep({QUICK_SECONDS + 0.2})
                assert text.shout("a") == "A"
            """,
    }
    project.write(files).commit()
    return project
