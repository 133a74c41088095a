"""Accepts or rejects each row that a format has read. `row_reader` applies the checks of its subject."""
