def ramp(count, step=0.5):
    return [step * n for n in range(count)]


def clip(x, limit=2):
    return min(x, limit) if x > 0 else 0
