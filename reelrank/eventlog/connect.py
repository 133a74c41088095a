"""From settings to a log."""

from reelrank.domain.errors import ReelrankError
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.eventlog.kafka_options import KafkaOptions
from reelrank.settings import EMBEDDED, Settings
from reelrank.system.home import Home
from reelrank.system.network import needing_extra


def open_log(settings: Settings, *, patient: bool = True) -> EventLog:
    """A patient log waits a minute for a server that went away. Any other gives up within seconds."""
    if settings.log == EMBEDDED:
        return embedded_log(Home(settings.home))
    return _kafka_log(KafkaOptions(settings), patient)


def open_served_log(settings: Settings, *, patient: bool = True) -> EventLog:
    """The log of the recommendation lists that users were given."""
    if settings.log == EMBEDDED:
        return embedded_served_log(Home(settings.home))
    return _kafka_log(KafkaOptions(settings, own_topic="served"), patient)


def open_other_topic(settings: Settings, servers: str, topic: str) -> EventLog:
    """For reading a topic that is somebody else's, with the log's TLS and SASL settings. It is never created."""
    if topic == f"{settings.prefix}.events":
        raise ReelrankError(f"{topic} is this site's own event log, which `reelrank batch` archives.")
    if topic == f"{settings.prefix}.served":
        raise ReelrankError(f"{topic} is this site's own log of served lists, which `reelrank hit-rate` archives.")
    return _kafka_log(KafkaOptions(settings.model_copy(update={"log": servers}), topic), patient=True)


def embedded_log(home: Home) -> EmbeddedLog:
    return EmbeddedLog(home.log / "events.sqlite")


def embedded_served_log(home: Home) -> EmbeddedLog:
    return EmbeddedLog(home.log / "served.sqlite")


def _kafka_log(options: KafkaOptions, patient: bool) -> EventLog:
    with needing_extra("kafka"):
        from reelrank.eventlog.kafka import KafkaLog
    return KafkaLog(options, patient=patient)
