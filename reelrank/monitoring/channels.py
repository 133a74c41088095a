"""The ways in which an alert leaves the machine."""

import smtplib
import ssl
from collections.abc import Callable
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial
from typing import Any, NamedTuple

from reelrank.domain.times import format_timestamp
from reelrank.settings import AlertSettings
from reelrank.system.network import Address, is_loopback, parse_address

TIMEOUT_SECONDS = 5


class Alert(NamedTuple):
    key: str
    kind: str
    message: str
    details: dict[str, Any]
    raised_ms: int

    def as_json(self) -> dict[str, Any]:
        fields = {"id": self.key, "kind": self.kind, "message": self.message, "details": self.details}
        return fields | {"time": format_timestamp(self.raised_ms)}


Channel = Callable[[Alert], None]  # raises OSError, which the errors of both requests and smtplib are


def configured_channels(settings: AlertSettings, site: str) -> dict[str, Channel]:
    channels: dict[str, Channel] = {}
    if settings.alert_webhook:
        channels["webhook"] = partial(_post, settings.alert_webhook.get_secret_value())
    if settings.alert_email_to:
        server = parse_address("smtp_url", settings.smtp_url.get_secret_value(), "smtp", 25)
        channels["email"] = partial(_mail, server, settings, site)
    return channels


def _post(url: str, alert: Alert) -> None:
    import requests  # slow to import, and every command loads this module

    # `text` is the field that chat services show. They would read a file's <!channel> as markup.
    text = alert.message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = alert.as_json() | {"text": text}
    with requests.post(url, json=body, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True) as response:
        if response.status_code >= 300:
            raise OSError(f"it answered {response.status_code}")


def _mail(server: Address, settings: AlertSettings, site: str, alert: Alert) -> None:
    message = EmailMessage()
    message["Subject"] = f"[{site}] {' '.join(alert.message.split())[:150]}"
    message["From"], message["To"] = settings.alert_email_from, settings.alert_email_to
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="reelrank")
    message.set_content(alert.message)
    with smtplib.SMTP(server.host, server.port, local_hostname="reelrank", timeout=TIMEOUT_SECONDS) as smtp:
        if server.password:
            if not is_loopback(server.host):
                smtp.starttls(context=ssl.create_default_context())  # a password never travels in the clear
            smtp.login(server.username or "", server.password)
        smtp.send_message(message)
