"""From people's files to master data: `sources`, then `detect`, `formats` with `parse`, `validate` and `load`."""
