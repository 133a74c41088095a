"""The one migration history of the SQL database."""
