"""One folder for each feature, with all that is its own."""
