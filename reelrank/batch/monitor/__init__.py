"""The detectors, over stored history."""
