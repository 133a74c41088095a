"""What lies in the store: generations, their tables, and the keys and rows of each."""
