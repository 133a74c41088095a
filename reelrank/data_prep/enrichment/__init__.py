"""Looks up users and unknown movies, apart from the path that ratings take."""
