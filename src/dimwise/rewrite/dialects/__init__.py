"""Refiners, in one module or package for each dialect, named after it and imported on first use."""
