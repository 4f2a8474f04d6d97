"""What an analysis found. Rewrites, costs and presentation read this, and never the engine."""
