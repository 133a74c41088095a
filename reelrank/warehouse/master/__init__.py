"""Master data: the ORC files, the manifest that lists them, and how loads are written and merged."""
