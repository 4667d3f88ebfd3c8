def counter(step):
    value = 0
    while step:
        yield value
        value += step


IDS = counter(2)
SQUARES = (n * n for n in [3])
