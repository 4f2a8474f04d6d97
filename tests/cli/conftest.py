from types import SimpleNamespace

import pytest

from dimwise.cli import main


@pytest.fixture
def run(capfd):
    """Runs the command in this process."""

    def command(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capfd.readouterr()
        assert "Traceback" not in err and "has a fault" not in err, err
        return SimpleNamespace(status=status, out=out, err=err)

    return command


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.mlir"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save
