"""The settings of the export."""

from typing import Literal

from pydantic import BaseModel, Field, SecretStr

from reelrank.settings import Words


class ExportSettings(BaseModel):
    export_format: Literal["parquet", "csv"] = "parquet"
    export_user_columns: Words = ["ratings", "mean_rating", "watches", "last_time"]
    export_item_columns: Words = ["title", "genres", "ratings", "mean_rating", "watches"]
    export_part_bytes: int = Field(100_000_000, ge=1000, le=100_000_000)
    export_url: SecretStr | None = None
    export_token: SecretStr | None = None
    keep_exports: int = Field(7, ge=1)
