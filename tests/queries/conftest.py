import pytest
from cli.conftest import run  # noqa: F401


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.mlir"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save
