import warnings


def is_old():
    return False


def load():
    if is_old():
        warnings.warn("old", DeprecationWarning)


def read(path):
    file = open(path)
    file.close()


def unchecked(a, b):
    return a - b
