"""Which of the files are data, and which format each is in."""
