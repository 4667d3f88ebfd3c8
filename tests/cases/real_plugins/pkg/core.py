def add(a, b):
    return a + b


def advance(left, step):
    return left - step


def unchecked(a, b):
    return a - b
