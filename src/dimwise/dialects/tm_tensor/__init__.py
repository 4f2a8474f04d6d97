"""The tm_tensor dialect."""
