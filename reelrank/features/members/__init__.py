"""All that a home holds on one user: giving it to them, and erasing it."""
