def shift(x, y):
    return x + y


def spare(x, y):
    return x - y


def forward(x, y):
    spare(x, y)
    return shift(x, y).relu()
