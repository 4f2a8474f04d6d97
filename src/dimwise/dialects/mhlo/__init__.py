"""The mhlo dialect. Most of its ops have a twin in StableHLO, whose folder serves both."""
