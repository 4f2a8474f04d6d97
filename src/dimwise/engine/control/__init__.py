"""Branches, loops, blocks and calls."""
