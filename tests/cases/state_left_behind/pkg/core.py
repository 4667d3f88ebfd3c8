def for_module(a, b):
    return a + b


def for_class(a, b):
    return a + b


def for_file(a, b):
    return a + b


def for_environment(a, b):
    return a + b


def for_logger(a, b):
    return a + b


def for_builtins(a, b):
    return a + b


def for_cache(a, b):
    return a + b


def for_temp(a, b):
    return a + b


class Registry:
    last = None
