import logging
import os
import signal

from pkg import core


def test_scope():
    with core.scope("a"):
        pass


def test_scratch():
    with core.scratch("scratch.txt"):
        pass


def test_quiet():
    with core.quiet("trainer"):
        pass


def test_shielded():
    with core.shielded():
        pass


def test_stack_is_empty():
    assert not core.STACK


def test_no_file_is_left():
    assert not os.path.exists("scratch.txt")


def test_warnings_are_logged(caplog):
    logging.getLogger("trainer").warning("hot")
    assert "hot" in caplog.text


def test_signal_is_default():
    assert signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL
