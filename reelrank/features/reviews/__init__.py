"""Written reviews in the SQL database: reading, writing, moderating, their votes, and the bulk paths."""
