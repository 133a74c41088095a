"""The serving store, its generations, the live writer and the queries."""
