"""Access to SQL databases."""
