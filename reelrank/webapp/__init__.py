"""The web app. `server.py` runs it, `app.py` puts it together, and its routes are in `api` and `pages`."""
