"""Exact, live movie ratings and rankings. The interface is the `reelrank` command and its HTTP routes."""

__version__ = "0.1.0"
