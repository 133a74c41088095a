"""What all answers have in common: JSON, errors and headers."""
