import threading


def work():
    stop = threading.Event()
    threading.Thread(target=stop.wait).start()
    stop.set()
