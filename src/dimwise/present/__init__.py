"""Diagnostics, listings, JSON and the page."""
