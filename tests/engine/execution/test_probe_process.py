"""The engine's end of the socket to a probe."""

import contextlib

import psutil
import pytest

from mutascope.engine.execution import probe_process


def test_an_event_sent_just_before_the_process_ends_is_not_lost(monkeypatch):
    with contextlib.closing(probe_process.ProbeProcess()) as probe, monkeypatch.context() as patch:

        def send_and_end(process):
            probe.far_end.sendall(b'{"event": "unsafe", "reason": "a thread"}\n')
            patch.setattr(probe_process, "_is_alive", lambda process: False)
            return False

        patch.setattr(probe, "process", psutil.Process())
        patch.setattr(probe_process, "_is_alive", send_and_end)
        assert probe.receive(0.01) == {"event": "unsafe", "reason": "a thread"}
        with pytest.raises(probe_process.ProbeLost):
            probe.receive(0.01)
