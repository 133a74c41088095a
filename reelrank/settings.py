"""Settings: flags, then the environment, then `reelrank.toml` in the home."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict
from pydantic_settings import SettingsError as UnparsableSetting
from pydantic_settings import TomlConfigSettingsSource as TomlSource

from reelrank.domain.errors import ReelrankError
from reelrank.features.abuse.settings import DetectionSettings
from reelrank.features.experiments.settings import ExperimentSettings
from reelrank.features.recommend.settings import RecommendationSettings
from reelrank.features.reviews.settings import ReviewSettings

_Days = Annotated[float, Field(ge=0, le=36_500)]
EMBEDDED = "embedded"
DEFAULT_HOME = Path(".reelrank")
SETTINGS_FILE = "reelrank.toml"
DEFAULT_KINDS = {"V": "Videos", "B": "Books", "M": "Music"}

_KindText = Annotated[str, Field(pattern=r"^[^\s\p{Cc}](?:\P{Cc}*[^\s\p{Cc}])?$", max_length=200)]


class RetentionSettings(BaseModel):
    keep_log_days: _Days = 7
    keep_served_days: _Days = 90
    keep_quarantine_days: _Days = 90
    keep_dropped_days: _Days = 30
    keep_runs_days: _Days = 365
    keep_exports: int = Field(7, ge=1)
    keep_models: int = Field(5, ge=1)
    keep_checkpoints: int = Field(2, ge=1, le=1000)


class _FeatureSettings(RecommendationSettings, ReviewSettings, ExperimentSettings, DetectionSettings):
    pass


class Settings(BaseSettings, _FeatureSettings, RetentionSettings):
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
    grace_seconds: float = Field(300, ge=0)
    kinds: dict[_KindText, _KindText] = Field(default_factory=DEFAULT_KINDS.copy, min_length=1)

    metastore: str = Field(EMBEDDED, pattern=r"^(embedded$|thrift://|jdbc:derby://)")
    hiveserver: str | None = None

    kafka_partitions: int = Field(4, ge=1, le=10_000)
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None

    spark_master: str = "local[*]"
    spark_memory: str = Field("4g", pattern=r"^[0-9]+[mgMG]$")
    spark_conf: dict[str, str] = {}

    alert_rejected_share: float = Field(0.05, ge=0, le=1)
    alert_duplicate_share: float = Field(0.2, ge=0, le=1)
    alert_webhook: SecretStr | None = None
    alert_email_to: str | None = Field(None, pattern=r"^[^\r\n]+@[^\r\n]+$")
    alert_email_from: str = Field("reelrank@localhost", pattern=r"^[^\r\n]+@[^\r\n]+$")
    smtp_url: SecretStr = SecretStr("smtp://127.0.0.1:25")

    schedule: str = "0 22 * * *"
    drop_folder: Path = Path("drop")
    drop_settle_seconds: float = Field(60, ge=0)

    enrich_movie_url: SecretStr | None = None
    enrich_user_url: SecretStr | None = None
    enrich_limit: int = Field(10_000, ge=1, le=1_000_000)

    export_format: Literal["parquet", "csv"] = "parquet"
    export_user_columns: Annotated[list[str], NoDecode] = ["ratings", "mean_rating", "watches", "last_time"]
    export_item_columns: Annotated[list[str], NoDecode] = ["title", "genres", "ratings", "mean_rating", "watches"]
    export_part_bytes: int = Field(100_000_000, ge=1000, le=100_000_000)
    export_url: SecretStr | None = None
    export_token: SecretStr | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: int = Field(2, ge=1, le=256)
    api_key: SecretStr | None = None
    writes_per_minute: int = Field(120, ge=1)
    trusted_proxies: Annotated[list[str], NoDecode] = []

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("trusted_proxies", "export_user_columns", "export_item_columns", mode="before")
    @classmethod
    def _comma_separated(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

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


def load_settings(**flags: Any) -> Settings:
    """A flag that is None was not given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise ReelrankError(f"Bad setting {problems}. Check REELRANK_* variables and {SETTINGS_FILE}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ReelrankError(f"{SETTINGS_FILE} is not valid TOML: {error}") from None
    except UnparsableSetting as error:
        raise ReelrankError(f"Bad setting: {error}. Give it as JSON.") from None
