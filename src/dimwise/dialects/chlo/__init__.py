"""The chlo dialect."""
