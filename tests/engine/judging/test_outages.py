"""A failure with an external cause kills no mutant, and is not cached."""

import contextlib
import json
import socketserver
import threading

import pytest

from harness.projects import ADD, ADD_VERDICTS, by_line, set_aside
from harness.systems import with_small_disk

#: The mutants of line 2 are harmless, and those of line 5 are not.
CODE = "def sizes():\n    return [100, 101, 102, 103]\n\ndef double(n):\n    return n * 2\n"
VERDICTS = {2: {"Survived"}, 5: {"Killed"}}
CLIENT = """
    import socket, pytest
    from pkg import core

    def test_with_service():
        with socket.create_connection(("127.0.0.1", {port})) as connection:
            if connection.recv(2) != b"up":
                {complaint}
        assert len(core.sizes()) == 4 and core.double(3) == 6
    """
FAILING = "raise RuntimeError('cannot connect')"


@contextlib.contextmanager
def service(is_away):
    """A service that counts its requests, so that an outage hits the same runs each time."""
    calls = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            calls.append(None)
            self.request.sendall(b"no" if is_away(len(calls)) else b"up")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def with_test(project, test):
    return project.write({"pkg/__init__.py": "", "pkg/core.py": CODE, "test_core.py": test})


def run(project, *arguments, **options):
    return project.run("--operator=number", *arguments, **options)


@pytest.mark.parametrize(
    ("first", "length", "complaint"),
    [
        (1, 5, FAILING),
        (2, 5, FAILING),
        (3, 5, FAILING),
        (5, 1, FAILING),
        (5, 6, FAILING),
        (8, 3, FAILING),
        (4, 12, "pytest.skip('no service')"),
    ],
)
def test_service_that_restarts_changes_no_verdict(project, first, length, complaint):
    with service(lambda call: first <= call < first + length) as port:
        report = run(with_test(project, CLIENT.format(port=port, complaint=complaint)))
    assert by_line(report) == VERDICTS and not set_aside(report)


@pytest.mark.parametrize(
    ("first", "complaint"), [(1, FAILING), (6, FAILING), (1, "pytest.skip('no service')")]
)
def test_outage_that_outlasts_the_run_is_not_remembered(project, first, complaint):
    is_down = True
    with service(lambda call: is_down and call >= first) as port:
        with_test(project, CLIENT.format(port=port, complaint=complaint))
        project.write({"test_other.py": "def test_other(): pass"})
        assert "Killed" not in by_line(run(project, "--timeout=1"))[2]
        is_down = False
        report = run(project, "--timeout=1")
    assert by_line(report) == VERDICTS and not set_aside(report)


def test_slots_that_collide_unseen_take_turns(project, tmp_path):
    """Native code takes a shared resource, as a database might, so the probe sees no write or port."""
    test = f"""
        import ctypes, time
        from pkg import core

        LIBC = ctypes.CDLL(None)

        def test_exclusive():
            assert LIBC.mkdir({bytes(tmp_path / "busy")!r}, 0o700) == 0
            time.sleep(0.1)
            LIBC.rmdir({bytes(tmp_path / "busy")!r})
            assert len(core.sizes()) == 4 and core.double(3) == 6
        """
    report = run(with_test(project, test))
    assert by_line(report) == VERDICTS and not set_aside(report)


def test_disk_that_is_full_for_a_while_changes_no_verdict(project, tmp_path):
    """The sixth run fills the disk, and the shell frees it a moment later."""
    calls, fill = tmp_path / "calls", project.temp / "fill"
    test = f"""
        import os
        from pkg import core

        def test_writes(tmp_path):
            with open({str(calls)!r}, "a") as file:
                file.write(".")
            if os.path.getsize({str(calls)!r}) == 6:
                os.system("cat /dev/zero > {fill}; touch {tmp_path}/full")
            (tmp_path / "scratch").write_bytes(bytes(300_000))
            assert len(core.sizes()) == 4 and core.double(3) == 6
        """
    wait = f"until [ -e {tmp_path}/full ]; do sleep 0.1; done; sleep 2; rm {fill}"
    project.prefix = with_small_disk(project.temp, "20m", f"(timeout 200 sh -c '{wait}' >/dev/null 2>&1 &)")
    report = run(with_test(project, test))
    assert (tmp_path / "full").exists()
    assert by_line(report) == VERDICTS and not set_aside(report)


@pytest.mark.parametrize("size", ["40k", "1m"])
def test_full_tmpdir_is_named(project, size):
    test = "def test_writes(tmp_path):\n    (tmp_path / 'file').write_bytes(bytes(2_000_000))\n"
    project.prefix = with_small_disk(project.temp, size)
    with_test(project, test).run("--timeout=1", code=3)
    assert f"The disk that holds {project.temp} is full" in project.output
    assert "Traceback" not in project.output


@pytest.mark.parametrize(("gate", "code"), [("0", 2), ("100", 1)])
def test_full_folder_of_runs_does_not_cost_the_report(project, gate, code):
    (folder := project.root / ".mutascope").mkdir()
    project.prefix = with_small_disk(folder, "4k", f"cat /dev/zero > {folder}/fill 2>/dev/null")
    output = project.write(ADD).command(
        *project.run_arguments("--report=report.json", f"--fail-under={gate}"), code=code
    )
    assert "No space left on device" in output
    mutants = json.loads((project.root / "report.json").read_text())["files"]["pkg/core.py"]["mutants"]
    assert {each["status"] for each in mutants} == set().union(*ADD_VERDICTS.values())
