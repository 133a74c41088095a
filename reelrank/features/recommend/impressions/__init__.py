"""The lists that were served: their log and its archive."""
