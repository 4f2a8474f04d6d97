"""The sdy dialect."""
