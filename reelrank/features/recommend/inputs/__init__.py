"""What a model is given: a user's history, and the movies' descriptions."""
