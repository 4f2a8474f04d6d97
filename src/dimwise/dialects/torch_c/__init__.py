"""The conversions between the types of the torch dialect and builtin ones."""
