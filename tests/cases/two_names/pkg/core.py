def add(a, b):
    return a + b


def scale(a, factor=2):
    return a * factor
