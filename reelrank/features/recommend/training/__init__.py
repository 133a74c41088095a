"""Training and evaluating models. Spark does all that grows with the ratings."""
