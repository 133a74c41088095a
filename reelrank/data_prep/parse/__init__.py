"""From text to cells, and from cells to values, for any format."""
