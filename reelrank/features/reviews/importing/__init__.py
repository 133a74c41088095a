"""Importing the four CSV files of a store's written reviews."""
