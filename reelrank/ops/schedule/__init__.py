"""The scheduled run: when it is due, its steps, and the folder that it takes files from."""
