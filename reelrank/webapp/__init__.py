"""The web app: JSON routes in `api`, pages in `pages`, and beside them what both use."""
