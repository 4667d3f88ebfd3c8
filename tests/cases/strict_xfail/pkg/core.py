def strict():
    return False


def loose():
    return False


def is_supported():
    return True


def is_broken():
    return True
