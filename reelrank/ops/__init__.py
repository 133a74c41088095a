"""Running the parts together."""
