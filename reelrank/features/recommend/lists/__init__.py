"""From a version and a user's current votes to a list."""
