"""Recommendations: the models, their registry, and scoring a user from their current votes."""
