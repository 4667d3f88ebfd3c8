def add(a, b):
    return a + b


def unused(a, b):
    return a - b
