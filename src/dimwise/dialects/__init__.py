"""All that is known of each dialect, one folder for each. See `ir.dialects` for how they are loaded."""
