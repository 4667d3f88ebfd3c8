import ctypes
import os
import signal
import sys

from pkg import core


def test_read():
    if core.may_read():
        ctypes.string_at(0)


def test_abort():
    if core.may_abort():
        os.abort()


def test_exit():
    if core.may_exit():
        sys.exit(0)


def test_interrupt():
    if core.may_interrupt():
        raise KeyboardInterrupt


def test_kill_group():
    if core.may_kill_group():
        os.killpg(0, signal.SIGKILL)


def test_unchecked():
    core.unchecked()
