"""Released migrations are never edited: a change is a new file."""
