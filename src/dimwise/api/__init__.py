"""The Python interface. What is public is listed in `dimwise.__all__`."""
