"""Users' own SQL: the guard that checks it, and HiveServer2."""
