"""A cluster's servers on this machine."""
