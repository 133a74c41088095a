"""The serving store, from the bottom up: store/, schema/, then write/ and catalogue/, and last the queries."""
