def forked(a, b):
    return a + b


def served(a, b):
    return a * b


def unchecked(a, b):
    return a - b
