"""Finding review bombing, boosting and feedback loops."""
