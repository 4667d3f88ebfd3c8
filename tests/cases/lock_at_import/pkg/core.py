import multiprocessing

GATE = multiprocessing.Lock()


def guarded(a, b):
    assert GATE.acquire(timeout=len("a"))
    GATE.release()
    return a + b


def unchecked(a, b):
    return a - b
