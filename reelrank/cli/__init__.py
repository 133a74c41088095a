"""Thin commands that read settings and wire the parts."""
