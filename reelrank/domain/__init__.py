"""The vocabulary that every other package shares."""
