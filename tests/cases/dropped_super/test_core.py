from pkg.core import Layer


def test_layer():
    layer = Layer()
    layer.close()
    assert (layer.parts, layer.width) == ([], 2)
