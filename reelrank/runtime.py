"""The composition root: settings in, connected parts out. Nothing else constructs them."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from reelrank.db.database import Database
from reelrank.db.embedded import EmbeddedServer
from reelrank.db.server import Server
from reelrank.domain.errors import ReelrankError
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.embedded import EmbeddedLog
from reelrank.eventlog.kafka_options import KafkaOptions
from reelrank.feature import Feature
from reelrank.identity import check_parts, log_part, store_part, warehouse_part
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.health import HealthCheck
from reelrank.serving.store.base import Store
from reelrank.serving.store.embedded import EmbeddedStore
from reelrank.settings import EMBEDDED, Settings, environment_for
from reelrank.system.disk import measure_disk
from reelrank.system.home import HOME_FILE, Home
from reelrank.system.network import needing_extra, parse_address
from reelrank.system.supervisor import Supervisor
from reelrank.warehouse.master.adoption import adopt_documents
from reelrank.warehouse.master.master_data import MasterData

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from reelrank.serving.queries import Queries
    from reelrank.serving.write.writer import LiveWriter
    from reelrank.warehouse.spark.conf import SparkSetup

EVENTS = "events"
SITE = "site"  # the topic that says whose the others are


class Runtime(AbstractContextManager["Runtime"]):
    """One for each process. It opens each part once, on first use.

    A patient one, as a job wants, waits a minute for a server that went away. Any other gives up within seconds.
    """

    def __init__(
        self, settings: Settings, features: Sequence[Feature["Runtime"]] = (), *, patient: bool = True
    ) -> None:
        self.settings = settings
        self.features = features
        self._patient = patient
        self._topics: dict[str, EventLog] = {}
        self._embedded_topics: dict[str, EmbeddedLog] = {}
        self._opened = ExitStack()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def with_settings(self, **changes: Any) -> "Runtime":
        """Another runtime, which shares no part with this one."""
        return Runtime(self.settings.model_copy(update=changes), self.features, patient=self._patient)

    @cached_property
    def home(self) -> Home:
        return Home(self.settings.home)

    @cached_property
    def database(self) -> Database:
        database = self._opened.enter_context(closing(Database(self._database_server())))
        if self.home.documents.exists():
            with self.home.lock("home"):
                adopt_documents(database, self.home.documents)
        return database

    @cached_property
    def master(self) -> MasterData:
        return MasterData(self.home, self.database, self.settings, self.settings.prefix)

    @cached_property
    def store(self) -> Store:
        if self.settings.store == EMBEDDED:
            return self._opened.enter_context(closing(EmbeddedStore(self.home.store)))
        address = parse_address("store", self.settings.store, "hbase", 9090)
        with needing_extra("hbase"):
            from reelrank.serving.store.hbase import HBaseStore
        return self._opened.enter_context(closing(HBaseStore(address, self.settings.prefix, self._patient)))

    @cached_property
    def log(self) -> EventLog:
        return self.topic(EVENTS)

    def topic(self, name: str) -> EventLog:
        """One of the site's own logs: that of events, or a feature's."""
        if self.settings.log == EMBEDDED:
            return self.embedded_topic(name)
        if name not in self._topics:
            self._topics[name] = self._kafka(KafkaOptions(self.settings.log, self._topic_name(name), self.settings))
        return self._topics[name]

    def embedded_topic(self, name: str) -> EmbeddedLog:
        if name not in self._embedded_topics:
            log = EmbeddedLog(self.home.log / f"{name}.sqlite")
            self._embedded_topics[name] = self._opened.enter_context(closing(log))
        return self._embedded_topics[name]

    def logs(self, name: str = EVENTS) -> list[EventLog]:
        """The topic, after the embedded one if the home has moved from that to Kafka."""
        earlier, current = self.embedded_topic(name), self.topic(name)
        return [earlier, current] if earlier is not current and earlier.path.exists() else [current]

    def foreign_topic(self, servers: str, topic: str) -> EventLog:
        """Somebody else's, read with the log's TLS and SASL settings. It is never created."""
        if topic in map(
            self._topic_name, [EVENTS, SITE, *(name for feature in self.features for name in feature.topics)]
        ):
            raise ReelrankError(f"{topic} is one of this site's own logs, which reelrank archives by itself.")
        return self._kafka(KafkaOptions(servers, topic, self.settings, is_own_topic=False))

    @cached_property
    def queries(self) -> "Queries":
        from reelrank.serving.queries import Queries  # quick commands need not wait for rapidfuzz

        return Queries(self.store, self.home.title_indexes, self.settings.segment_min_votes)

    @cached_property
    def writer(self) -> "LiveWriter":
        from reelrank.serving.write.writer import LiveWriter  # nor for NumPy

        return LiveWriter(self.store, self.log, self.master.erased.read, self.master.unpurged_users)

    @cached_property
    def alerts(self) -> Alerts:
        return Alerts(self.database, self.settings, self.settings.prefix)

    @cached_property
    def health(self) -> HealthCheck:
        disk = partial(measure_disk, self.home.root, self.settings.alert_free_mb)
        of_features = [partial(feature.problems, self) for feature in self.features]
        return HealthCheck(self.store, self.log, self.database, disk, of_features)

    @cached_property
    def spark_setup(self) -> "SparkSetup":
        from reelrank.warehouse.spark.conf import SparkSetup  # quick commands need not wait for Arrow

        embedded = [part for part in ("store", "log") if getattr(self.settings, part) == EMBEDDED]
        return SparkSetup(self.settings, self.master, embedded)

    def has_site(self) -> bool:
        """Whether there is anything to look at. Opening a part would make an empty home."""
        return (self.settings.home / HOME_FILE).exists() or self.settings.db.get_secret_value() != EMBEDDED

    def join_site(
        self,
        *,
        may_take: Callable[[str], bool] = lambda _: False,
        with_warehouse: bool = True,
        needs_store: bool = False,
    ) -> None:
        """Call before writing. It raises unless the parts all belong to one site: see `check_parts`."""
        self.home.reserve.keep(self.settings.reserve_mb)
        parts = [warehouse_part(self.master)] if with_warehouse else []
        if self.settings.store != EMBEDDED:
            parts.append(store_part(self.store))
        if self.settings.log != EMBEDDED:
            parts.append(log_part(self.topic(SITE)))
        check_parts(self.database, parts, may_take, needs_store=needs_store)
        for name in (name for feature in self.features for name in feature.shared_folders if with_warehouse):
            self.master.shared_folder(name).synchronise()

    def spark(self, job: str) -> AbstractContextManager["SparkSession"]:
        from reelrank.warehouse.spark.session import spark_session  # slow to import, and the web process must not

        return spark_session(self.spark_setup, job)

    def supervisor(self, inherited: Sequence[int] = ()) -> Supervisor:
        """For commands that run as children, with these same settings."""
        return Supervisor(environment_for(self.settings), inherited)

    def run_command(self, *words: str) -> Any:
        """Its JSON. It runs in a process of its own, so that no JVM outlives it."""
        with self.supervisor() as children:
            return json.loads(children.run(*words, "--json"))

    def _database_server(self) -> Server:
        if (url := self.settings.db.get_secret_value()) == EMBEDDED:
            return EmbeddedServer(self.home)
        if not url.startswith(("postgresql://", "postgres://")):
            raise ReelrankError(
                "REELRANK_DB is not understood. Write `embedded` or postgresql://USER:PASSWORD@HOST/NAME."
            )
        with needing_extra("postgres"):
            from reelrank.db.postgres import PostgresServer
        return PostgresServer(url, patient=self._patient)

    def _topic_name(self, name: str) -> str:
        return f"{self.settings.prefix}.{name}"

    def _kafka(self, options: KafkaOptions) -> EventLog:
        with needing_extra("kafka"):
            from reelrank.eventlog.kafka import KafkaLog
        return self._opened.enter_context(closing(KafkaLog(options, patient=self._patient)))
