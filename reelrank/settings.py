"""Settings: flags, then the environment, then `reelrank.toml` in the home."""

import json
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict
from pydantic_settings import SettingsError as UnparsableSetting
from pydantic_settings import TomlConfigSettingsSource as TomlSource

from reelrank.domain.errors import ReelrankError

Days = Annotated[float, Field(ge=0, le=36_500)]
EMBEDDED = "embedded"
DEFAULT_HOME = Path(".reelrank")
SETTINGS_FILE = "reelrank.toml"
DEFAULT_KINDS = {"V": "Videos", "B": "Books", "M": "Music"}

_KindText = Annotated[str, Field(pattern=r"^[^\s\p{Cc}](?:\P{Cc}*[^\s\p{Cc}])?$", max_length=200)]


Words = Annotated[
    list[str],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]
Section = TypeVar("Section", bound=BaseModel)


class RetentionSettings(BaseModel):
    grace_seconds: float = Field(300, ge=0)
    keep_log_days: Days = 7
    keep_quarantine_days: Days = 90
    keep_dropped_days: Days = 30
    keep_runs_days: Days = 365
    keep_checkpoints: int = Field(2, ge=1, le=1000)


class KafkaSettings(BaseModel):
    kafka_partitions: int = Field(4, ge=1, le=10_000)
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None


class SparkSettings(BaseModel):
    metastore: str = Field(EMBEDDED, pattern=r"^(embedded$|thrift://|jdbc:derby://)")
    spark_master: str = "local[*]"
    spark_memory: str = Field("4g", pattern=r"^[0-9]+[mgMG]$")
    spark_conf: dict[str, str] = {}


class AlertSettings(BaseModel):
    alert_rejected_share: float = Field(0.05, ge=0, le=1)
    alert_duplicate_share: float = Field(0.2, ge=0, le=1)
    alert_webhook: SecretStr | None = None
    alert_email_to: str | None = Field(None, pattern=r"^[^\r\n]+@[^\r\n]+$")
    alert_email_from: str = Field("reelrank@localhost", pattern=r"^[^\r\n]+@[^\r\n]+$")
    smtp_url: SecretStr = SecretStr("smtp://127.0.0.1:25")


class WebSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(2, ge=1, le=256)
    api_key: SecretStr | None = None
    writes_per_minute: int = Field(120, ge=1)
    trusted_proxies: Words = []


class Settings(BaseSettings, KafkaSettings, SparkSettings, AlertSettings, WebSettings, RetentionSettings):
    """The core's. `reelrank.app` adds the features' own."""

    model_config = SettingsConfigDict(env_prefix="REELRANK_", env_ignore_empty=True, extra="forbid", frozen=True)

    home: Path = DEFAULT_HOME
    store: str = EMBEDDED
    log: str = EMBEDDED
    db: SecretStr = SecretStr(EMBEDDED)
    data_url: str = "https://files.grouplens.org/datasets/movielens/ml-latest-small.zip"

    prefix: str = Field("reelrank", pattern=r"^[a-z][a-z0-9_]{0,39}$")
    warehouse: str | None = None
    buckets: int = Field(16, ge=1, le=4096)
    prior_votes: int = Field(25, ge=0, le=1_000_000)
    kinds: dict[_KindText, _KindText] = Field(default_factory=DEFAULT_KINDS.copy, min_length=1)

    hiveserver: str | None = None

    schedule: str = "0 22 * * *"
    drop_folder: Path = Path("drop")
    drop_settle_seconds: float = Field(60, ge=0)

    enrich_movie_url: SecretStr | None = None
    enrich_user_url: SecretStr | None = None
    enrich_limit: int = Field(10_000, ge=1, le=1_000_000)

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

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
