"""The tables of detection."""
