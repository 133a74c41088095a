"""Where this machine reaches the site."""

import requests

from reelrank.settings import Settings


def site_address(settings: Settings) -> str:
    host = settings.host.strip("[]")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def is_answering(settings: Settings) -> bool:
    """Any answer will do. An open port will not: it opens before the web app has checked its settings."""
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        try:
            session.head(f"{site_address(settings)}/static/logo.svg", timeout=1)
        except requests.RequestException:
            return False
    return True
