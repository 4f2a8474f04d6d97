"""The registry, the traits, and the rules of each dialect. Rules only state facts."""
