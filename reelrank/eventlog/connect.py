"""From settings to a log."""

from reelrank.domain.home import Home
from reelrank.domain.remote import needing_extra
from reelrank.domain.settings import EMBEDDED, Settings
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.eventlog.kafka_options import KafkaOptions


def open_log(settings: Settings, *, patient: bool = True) -> EventLog:
    """A patient log waits a minute for a server that went away. Any other gives up within seconds."""
    if settings.log == EMBEDDED:
        return embedded_log(Home(settings.home))
    options = KafkaOptions(settings)
    with needing_extra("kafka"):
        from reelrank.eventlog.kafka import KafkaLog
    return KafkaLog(options, patient=patient)


def embedded_log(home: Home) -> EmbeddedLog:
    return EmbeddedLog(home.log / "events.sqlite")
