"""The ways in which an alert leaves the machine."""

import logging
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

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
_NOT_THE_ALERTS_FAULT = 401, 403, 404, 407, 408, 429


class Alert(NamedTuple):
    key: str
    kind: str
    message: str
    details: dict[str, Any]
    raised_ms: int

    def as_json(self) -> dict[str, Any]:
        """Accounts are counted and not named, since erasure cannot reach what has left the site."""
        details = dict(self.details)
        for named, number in ("user_ids", "accounts"), ("spared", "spared_accounts"):
            if named in details:
                details[number] = len(details.pop(named))
        fields = {"id": self.key, "kind": self.kind, "message": self.message, "details": details}
        return fields | {"time": format_timestamp(self.raised_ms)}


Channel = Callable[[Alert], None]  # raises OSError, which the errors of both requests and smtplib are


def configured_channels(settings: AlertSettings, site: str) -> dict[str, Channel]:
    channels: dict[str, Channel] = {}
    if settings.alert_webhook:
        channels["webhook"] = partial(_post, settings.alert_webhook.get_secret_value())
    if settings.alert_email_to:
        is_tls = (url := settings.smtp_url.get_secret_value()).startswith("smtps:")
        server = parse_address("smtp_url", url, *(("smtps", 465) if is_tls else ("smtp", 25)))
        channels["email"] = partial(_mail, server, is_tls, settings, site)
    return channels


def _post(url: str, alert: Alert) -> None:
    import requests  # slow to import, and every command loads this module

    # `text` is the field that chat services show. They would read a file's <!channel> as markup.
    text = alert.message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = alert.as_json() | {"text": text}
    with requests.post(url, json=body, timeout=TIMEOUT_SECONDS, allow_redirects=False, stream=True) as response:
        status = response.status_code
    if 400 <= status < 500 and status not in _NOT_THE_ALERTS_FAULT:
        logger.warning("The webhook refused the alert %s with %d. It will not be sent again.", alert.key, status)
    elif status >= 300:
        raise OSError(f"it answered {status}")


def _mail(server: Address, is_tls: bool, settings: AlertSettings, site: str, alert: Alert) -> None:
    message = EmailMessage()
    message["Subject"] = f"[{site}] {' '.join(alert.message.split())[:150]}"
    message["From"], message["To"] = settings.alert_email_from, settings.alert_email_to
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="reelrank")
    message.set_content(alert.message)
    verified = ssl.create_default_context()
    connect = partial(smtplib.SMTP_SSL, context=verified) if is_tls else smtplib.SMTP
    with connect(server.host, server.port, local_hostname="reelrank", timeout=TIMEOUT_SECONDS) as smtp:
        smtp.ehlo()
        if not (is_tls or is_loopback(server.host)) and (server.password or smtp.has_extn("starttls")):
            smtp.starttls(context=verified if server.password else None)  # a relay's certificate is often its own
        if server.password:
            smtp.login(server.username or "", server.password)
        if refused := smtp.send_message(message):
            logger.warning("The mail server refused an alert for %s.", ", ".join(refused))
