async def add(a, b):
    return a + b


async def stream(items):
    for item in items:
        yield -item


async def unchecked(a, b):
    return a - b
