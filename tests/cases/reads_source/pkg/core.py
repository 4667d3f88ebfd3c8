def train(epochs=3):
    return epochs


def scale(a, b):
    return a * b


def unused(a, b):
    return a - b
