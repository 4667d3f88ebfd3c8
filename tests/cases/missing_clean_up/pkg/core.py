import contextlib
import logging
import os
import signal
import warnings

STACK = []


@contextlib.contextmanager
def scope(name):
    STACK.append(name)
    yield
    STACK.pop()


@contextlib.contextmanager
def scratch(path):
    open(path, "w").close()
    yield
    os.remove(path)


@contextlib.contextmanager
def quiet(name):
    logging.getLogger(name).setLevel(logging.ERROR)
    yield
    restore(name)


def restore(name):
    logging.getLogger(name).setLevel(logging.NOTSET)


@contextlib.contextmanager
def shielded():
    before = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGUSR1, before)
