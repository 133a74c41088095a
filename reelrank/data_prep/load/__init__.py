"""Stores the checked rows of files or a topic as one load, and gives rejected rows a second try."""
