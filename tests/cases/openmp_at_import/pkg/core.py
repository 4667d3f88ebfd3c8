def total(x, y):
    return (x + y).sum()


def spare(x):
    return x.exp()
