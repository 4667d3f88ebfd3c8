def add(a, b):
    return a + b


def unchecked(a, b):
    return a - b
