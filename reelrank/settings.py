"""Settings: flags, then the environment, then `reelrank.toml` in the home."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict
from pydantic_settings import SettingsError as UnparsableSetting
from pydantic_settings import TomlConfigSettingsSource as TomlSource

from reelrank.domain.attributes import NAME_RULE, attribute_name
from reelrank.domain.errors import ReelrankError
from reelrank.domain.profiles import SEGMENT_MIN_VOTES, field_name

FOR_GOOD_DAYS = 36_500
Days = Annotated[float, Field(ge=0, le=FOR_GOOD_DAYS)]
EMBEDDED = "embedded"
DEFAULT_HOME = Path(".reelrank")
SETTINGS_FILE = "reelrank.toml"
DEFAULT_REGION = "us-east-1"  # what S3 servers other than Amazon's answer to
TMDB_DAYS = 170  # its terms allow six months, and a weekly run must keep to that too
DEFAULT_KINDS = {"V": "Videos", "B": "Books", "M": "Music"}

_NAMING_FIELDS = {"user_id", "userid", "name", "username", "email", "e_mail", "phone", "address", "ip"}
_KindText = Annotated[str, Field(pattern=r"^[^\s\p{Cc}](?:\P{Cc}*[^\s\p{Cc}])?$", max_length=200)]


_SPLIT = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)
Words = Annotated[list[str], NoDecode, _SPLIT]
_Origin = Annotated[
    str,
    Field(pattern=r"^(\*|https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d+)?)$"),
    BeforeValidator(lambda origin: str(origin).lower().rstrip("/")),  # as browsers send it
]
Origins = Annotated[list[_Origin], NoDecode, _SPLIT]
Section = TypeVar("Section", bound=BaseModel)


class RetentionSettings(BaseModel):
    grace_seconds: float = Field(300, ge=0, description="How long what a batch replaced is kept for its readers.")
    keep_log_days: Days = Field(7, description="Days that archived events stay in the event log.")
    keep_quarantine_days: Days = Field(90, description="Days that rejected rows are kept. Their counts stay.")
    keep_dropped_days: Days = Field(30, description="Days that files stay in the drop folder's `done/`.")
    keep_runs_days: Days = Field(365, description="Days that records of runs, and hit-rate files, are kept.")
    keep_lookups_days: Days | None = Field(
        None, description=f"Days that a service's answers about movies are kept: {TMDB_DAYS} for TMDB, else for good."
    )
    keep_checkpoints: int = Field(2, ge=1, le=1000, description="Micro-batches kept in Spark's checkpoint.")
    reserve_mb: float = Field(16, ge=0, le=10_000, description="Room held back in the home, for `tidy` on a full disk.")


class KafkaSettings(BaseModel):
    kafka_partitions: int = Field(4, ge=1, le=10_000, description="Partitions of a topic that reelrank creates.")
    kafka_replicas: int | None = Field(None, ge=1, le=100, description="Its replicas, if not the brokers' default.")
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="How to connect to the brokers."
    )
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="How SASL logs in."
    )
    kafka_username: str | None = Field(None, description="The SASL user name.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_ca_file: FilePath | None = Field(None, description="PEM file of authorities to trust, if not the system's.")
    kafka_cert_file: FilePath | None = Field(None, description="PEM file of a client certificate.")
    kafka_key_file: FilePath | None = Field(None, description="PEM file of the client's unencrypted PKCS #8 key.")


class SparkSettings(BaseModel):
    metastore: str = Field(EMBEDDED, pattern=r"^(embedded$|thrift://|jdbc:derby://)", description="Hive metastore URL.")
    spark_master: str = Field("local[*]", description="The Spark master, such as `spark://HOST:7077`.")
    spark_master_page: str | None = Field(
        None, pattern=r"^https?://", description="A standalone master's web page, if not on its port 8080."
    )
    spark_memory: str = Field("4g", pattern=r"^[0-9]+[mgMG]$", description="Heap size of Spark's driver.")
    spark_conf: dict[str, str] = Field({}, description="Further Spark properties, by name.")
    fetch_kafka_connector: bool = Field(True, description="Fetch Spark's Kafka connector. Turn off if Spark has it.")
    fetch_s3_connector: bool = Field(True, description="Fetch hadoop-aws for a warehouse on S3, unless Spark has it.")
    stream_cores: int = Field(2, ge=1, description="Cores that a stream holds on a standalone cluster.")
    stream_driver_events: int = Field(5000, ge=0, description="Executors write HBase once more events than this wait.")
    stream_stall_seconds: int = Field(180, ge=1, description="The stream exits if events wait this long for Spark.")


class WarehouseSettings(BaseModel):
    warehouse: str | None = Field(None, description="A shared folder or `s3a://BUCKET/PATH`, if not the home.")
    buckets: int = Field(16, ge=1, le=4096, description="Buckets of users in master data. The first load fixes it.")
    s3_endpoint: str | None = Field(None, pattern=r"^https?://", description="The S3 server's URL, if not Amazon's.")
    s3_region: str | None = Field(None, description="The bucket's region.")
    s3_access_key: str | None = Field(None, description="The S3 access key, if AWS's usual places have none.")
    s3_secret_key: SecretStr | None = Field(None, description="The S3 secret key.")


class AlertSettings(BaseModel):
    alert_rejected_share: float = Field(0.05, ge=0, le=1, description="Alert above this share of rejected rows.")
    alert_duplicate_share: float = Field(0.2, ge=0, le=1, description="Alert above this share of duplicate rows.")
    alert_free_mb: float | None = Field(
        None,
        ge=0,
        description="Alert below this much free disk, if not 5 GB or a tenth of the disk, whichever is less.",
    )
    alert_muted: Words = Field([], description="Kinds of problem that raise no alert, such as `stream_stopped`.")
    alert_webhook: SecretStr | None = Field(None, description="URL to which each alert is posted as JSON.")
    alert_email_to: str | None = Field(None, pattern=r"^[^\r\n]+@[^\r\n]+$", description="Comma-separated recipients.")
    alert_email_from: str = Field(
        "reelrank@localhost", pattern=r"^[^\r\n]+@[^\r\n]+$", description="The sender's address."
    )
    smtp_url: SecretStr = Field(SecretStr("smtp://127.0.0.1:25"), description="The mail server for alerts.")


class WebSettings(BaseModel):
    host: str = Field("127.0.0.1", description="Address to listen on. Any but loopback needs an API key.")
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on. 0 picks a free one.")
    workers: int = Field(2, ge=1, le=256, description="Number of web worker processes.")
    keep_alive_seconds: int = Field(
        10, ge=0, description="How long a silent connection is kept; never under 10. Outlast a balancer's."
    )
    api_key: SecretStr | None = Field(None, description="An admin key, beside those of `reelrank keys`.")
    public_reads: bool = Field(True, description="Whether movies, rankings and reviews can be read without a key.")
    api_origins: Origins = Field([], description="Web sites whose scripts may call `/api`.")
    cache_seconds: int = Field(0, ge=0, le=86_400, description="How long a CDN may keep a public answer of `/api`.")
    public_url: str | None = Field(
        None, pattern=r"^https?://[^\s?#]+$", description="The site's address as visitors know it, for links to it."
    )
    writes_per_minute: int = Field(120, ge=1, description="Rate limit on writes without the API key.")
    access_log: bool = Field(False, description="Whether each request gets a line in the log.")
    trusted_proxies: Words = Field([], description="Addresses or CIDR ranges whose `X-Forwarded-` headers count.")


def _attribute(text: str) -> str:
    if (name := attribute_name(text)) is None:
        raise ValueError(f"an attribute {NAME_RULE}")
    return name


class LookSettings(BaseModel):
    site_name: str = Field("reelrank", min_length=1, max_length=100, description="The name on every page.")
    catalogue_language: str = Field(
        "en", pattern="^[a-z]{2,3}$", description="That of the movies' main titles, which its readers then get."
    )
    site_logo: FilePath | None = Field(None, description="An image file to show beside it.")
    accent_colour: str | None = Field(
        None, pattern=r"^#([0-9a-fA-F]{3}){1,2}$", description="Of links, stars and charts, such as `#0a66c2`."
    )
    shown_attributes: Annotated[list[Annotated[str, AfterValidator(_attribute)]], NoDecode, _SPLIT] = Field(
        [], description="The attributes that a movie's page shows, and that the rankings page has controls for."
    )
    template_folder: DirectoryPath | None = Field(None, description="Templates that replace those of the same name.")


class Settings(
    BaseSettings,
    KafkaSettings,
    SparkSettings,
    WarehouseSettings,
    AlertSettings,
    WebSettings,
    LookSettings,
    RetentionSettings,
):
    """The core's. `reelrank.app` adds the features' own."""

    model_config = SettingsConfigDict(env_prefix="REELRANK_", env_ignore_empty=True, extra="forbid", frozen=True)

    home: Path = Field(DEFAULT_HOME, description="The folder for this host's files and the embedded parts.")
    store: str = Field(EMBEDDED, description="The serving store: `embedded`, or `hbase://HOST:9090`.")
    log: str = Field(EMBEDDED, description="The event log: `embedded`, or `kafka://HOST:9092,HOST:9092`.")
    db: SecretStr = Field(SecretStr(EMBEDDED), description="The SQL database: `embedded`, or a `postgresql://` URL.")
    log_format: Literal["text", "json"] = Field("text", description="With `json`, each log line is one JSON object.")
    log_level: Literal["info", "warning"] = Field(
        "info", description="With `warning`, progress is not logged. That is the default of what `demo` starts."
    )
    data_url: str = Field(
        "https://files.grouplens.org/datasets/movielens/ml-latest-small.zip", description="The zip that `demo` fetches."
    )

    prefix: str = Field("reelrank", pattern=r"^[a-z][a-z0-9_]{0,39}$", description="Starts table and topic names.")
    shards: int | None = Field(
        None, ge=1, le=1024, description="Shards of movies, from the next batch on: `stream_cores` on HBase, else 1."
    )
    prior_votes: int = Field(25, ge=0, le=1_000_000, description="Votes at the mean added in a weighted score.")
    segments: Words = Field(
        [], max_length=8, description="Fields of a profile to count votes by, such as `country,age`. It takes a batch."
    )
    segment_min_votes: int = Field(
        SEGMENT_MIN_VOTES, ge=1, description="A segment with fewer votes for a movie is left out of its figures."
    )
    kinds: dict[_KindText, _KindText] = Field(
        default_factory=DEFAULT_KINDS.copy, min_length=1, description="The genre for each code of a kind in usage data."
    )

    hiveserver: str | None = Field(None, description="Runs `sql` on `hive://[USER[:PASSWORD]@]HOST:10000`.")

    schedule: str = Field("0 22 * * *", description="When `up` starts a run: five-field cron, in local time.")
    audit_every_days: int = Field(7, ge=0, le=36_500, description="How often a run audits the store. 0 is never.")
    drop_folder: Path = Field(Path("drop"), description="Where a run takes new files from, relative to the home.")
    drop_settle_seconds: float = Field(60, ge=0, description="How long a dropped file must have been unchanged.")

    enrich_movie_url: SecretStr | None = Field(
        None, description="Lookup URL for movies, with `{id}`, `{imdb_id}` or `{tmdb_id}` in it."
    )
    enrich_movie_token: SecretStr | None = Field(None, description="Sent to that URL as `Authorization: Bearer`.")
    enrich_user_url: SecretStr | None = Field(None, description="Lookup URL for users, with `{id}` in it.")
    enrich_limit: int = Field(10_000, ge=1, le=1_000_000, description="The most ids that a step looks up in a run.")

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @property
    def enriches_from_tmdb(self) -> bool:
        url = self.enrich_movie_url.get_secret_value() if self.enrich_movie_url else ""
        return bool(re.match(r"\s*https?://api\.(themoviedb|tmdb)\.org[:/]", url, re.IGNORECASE))

    @property
    def days_to_keep_lookups(self) -> float:
        if self.keep_lookups_days is not None:
            return self.keep_lookups_days
        return TMDB_DAYS if self.enriches_from_tmdb else FOR_GOOD_DAYS

    @field_validator("segments")
    @classmethod
    def _field_names(cls, given: list[str]) -> list[str]:
        fields = list(dict.fromkeys(filter(None, map(field_name, given))))
        if naming := _NAMING_FIELDS.intersection(fields):
            raise ValueError(f"{min(naming)} has so many values that it names people")
        return fields

    def section(self, kind: type[Section]) -> Section:
        """These same settings, as a feature knows them."""
        assert isinstance(self, kind)
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        if os.environ.get("REELRANK_PORT", "").startswith("tcp://"):  # Kubernetes sets it for a service of our name
            del env_settings.env_vars["reelrank_port"]  # type: ignore[attr-defined]
        home = init_settings().get("home") or os.environ.get("REELRANK_HOME") or DEFAULT_HOME
        return init_settings, env_settings, TomlSource(settings_cls, Path(home).expanduser() / SETTINGS_FILE)


def read_settings(kind: type[Settings], **flags: Any) -> Settings:
    """A flag that is None was not given."""
    try:
        return kind(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise ReelrankError(f"Bad setting {problems}. Check REELRANK_* variables and {SETTINGS_FILE}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ReelrankError(f"{SETTINGS_FILE} is not valid TOML: {error}") from None
    except UnparsableSetting as error:
        raise ReelrankError(f"Bad setting: {error}. Give it as JSON.") from None


def environment_for(settings: Settings) -> dict[str, str]:
    """An environment in which a command reads these same settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("REELRANK_")}
    for name, value in settings.model_dump(exclude_none=True).items():
        if isinstance(value, SecretStr):
            value = value.get_secret_value()
        text = json.dumps(value) if isinstance(value, dict) else ",".join(value) if isinstance(value, list) else value
        environment[f"REELRANK_{name.upper()}"] = str(text)
    return environment
