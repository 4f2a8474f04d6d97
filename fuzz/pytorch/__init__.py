"""Holds the rules of the torch dialect against eager PyTorch, which must be installed."""
