from concurrent.futures import ThreadPoolExecutor

POOL = ThreadPoolExecutor(max_workers=len("a"))
POOL.submit(int).result()


def add(a, b):
    return a + b


def unchecked(a, b):
    return a - b
