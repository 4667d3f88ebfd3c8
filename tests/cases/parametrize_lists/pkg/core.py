def sizes():
    return list(range(3))


def spare():
    return list(range(2))


def is_small(size):
    return size in SMALL


SMALL = range(3)
