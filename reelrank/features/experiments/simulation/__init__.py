"""Made-up visitors and experiments, for the demo."""
