"""Which commands may run or read the project's code where no tracer sees it."""

import pytest

from mutascope.probe.tracing.commands import untraced_program


@pytest.mark.parametrize(
    ("line", "program"),
    [
        ("lscpu", ""),
        ("gcc --version 2>&1 | head -n 1", ""),
        ("LC_ALL=C /usr/bin/lscpu | grep 'Model name' | cut -d: -f2", ""),
        ("nvidia-smi -L 2>/dev/null || true; uname -a", ""),
        ("cat /etc/*-release", ""),
        ("python -V", "python"),
        ("lscpu|python", "python"),
        ("lscpu && pytest", "pytest"),
        ("sh -c 'uname; python x.py'", "python"),
        ("echo a#b; python", "python"),
        ("PATH=. lscpu", "PATH=."),
        ("./lscpu", "lscpu"),
        ("grep return core.py", "grep"),
        ("grep -nr return", "grep"),
        ("cat *.py", "cat"),
        ("cat /proc/self/cwd/core.py", "cat"),
        ("wc -l < other.py", "sh"),
        ("echo `python`", "sh"),
        ('echo "$(python)"', "sh"),
        ("uname\npython", "sh"),
        ("uname & python", "sh"),
        ("uname > made.txt", "sh"),
        ("echo 'open", "a program"),
    ],
)
def test_shell_line_is_harmless_only_if_each_of_its_programs_is(tmp_path, monkeypatch, line, program):
    (tmp_path / "core.py").touch()
    root = str(tmp_path.resolve())
    popen = "/bin/sh", ["/bin/sh", "-c", line], root, None
    assert untraced_program("subprocess.Popen", popen, root) == program
    monkeypatch.chdir(root)
    assert untraced_program("os.system", (line.encode(),), root) == program
