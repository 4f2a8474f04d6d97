"""Hunts for wrong answers: runs random programs in an executor of its own and compares them with dimwise."""
