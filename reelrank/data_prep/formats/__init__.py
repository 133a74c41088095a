"""One module for each format of file. `registry` lists them."""
