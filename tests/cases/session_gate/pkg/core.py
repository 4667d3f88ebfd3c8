OPEN = []


def use(name):
    OPEN.append(name)
    OPEN.remove(name)


def spare(a):
    return a
