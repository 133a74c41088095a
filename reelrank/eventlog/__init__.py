"""The event log: every live rating, withdrawal and watch, addressed by offset."""
