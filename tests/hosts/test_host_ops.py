from host_ops import known_ops


def test_known_ops():
    assert known_ops("cf") == ["cf.assert", "cf.br", "cf.cond_br", "cf.switch"]
