"""The data of training and evaluation. Spark does all that grows with the ratings."""
