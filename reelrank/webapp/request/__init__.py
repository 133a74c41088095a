"""What a request says: its client, its path and its parameters."""
