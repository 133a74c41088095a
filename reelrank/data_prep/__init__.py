"""From people's files to master data: find the files, recognise each, read it as text, check its rows."""
