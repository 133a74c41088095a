"""The tables of the SQL database, as the migrations leave them."""
