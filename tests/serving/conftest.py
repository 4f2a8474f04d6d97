import pytest
from cli.conftest import run  # noqa: F401

from examples import llm


@pytest.fixture(scope="session")
def model():
    """The example language model: its configuration, weights and export."""
    config = llm.Config(layers=3, width=32, heads=2, vocabulary=50, context=16)
    weights = llm.initial_weights(config)
    return config, weights, llm.exported(config, weights)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("llm") / "llm.jaxexport"
    path.write_bytes(model[2].serialize())
    return path
