from pkg.core import Config, Phase


def test_config():
    assert Config().epochs == 3
    assert Config().sizes == [8]
    assert Config(epochs=4).epochs == 4


def test_phase():
    assert Phase(1) is Phase.TRAIN
