def build(a, b):
    return a + b


def label(a, b):
    return a * b


def unchecked(a, b):
    return a - b
