import threading
import time
from concurrent.futures import ThreadPoolExecutor

POOL = ThreadPoolExecutor(1)


def work():
    stop = threading.Event()
    threading.Thread(target=wind_down, args=[stop]).start()  # pragma: no mutate
    stop.set()
    POOL.submit(int).result()  # pragma: no mutate


def wind_down(stop):
    stop.wait()  # pragma: no mutate
    time.sleep(0.2)  # pragma: no mutate
