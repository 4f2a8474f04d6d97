from cli.conftest import run, saved  # noqa: F401
