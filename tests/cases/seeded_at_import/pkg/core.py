import random


def skip_one():
    random.random()


def same(value):
    return value


def spare(value):
    return value
