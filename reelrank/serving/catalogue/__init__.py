"""A generation's movies in a worker's memory: filters, rankings in any order, and title search."""
