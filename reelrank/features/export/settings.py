"""The settings of the export."""

from typing import Literal

from pydantic import BaseModel, Field, SecretStr

from reelrank.settings import Words


class ExportSettings(BaseModel):
    export_format: Literal["parquet", "csv"] = Field("parquet", description="The format of the feature tables.")
    export_user_columns: Words = Field(
        ["ratings", "mean_rating", "watches", "last_time"], description="Columns of the feature table of users."
    )
    export_item_columns: Words = Field(
        ["title", "genres", "ratings", "mean_rating", "watches"], description="Columns of the feature table of items."
    )
    export_part_bytes: int = Field(100_000_000, ge=1000, le=100_000_000, description="The largest CSV part.")
    export_url: SecretStr | None = Field(None, description="Where each export is uploaded.")
    export_token: SecretStr | None = Field(None, description="A bearer token for the upload.")
    keep_exports: int = Field(7, ge=1, description="Number of exports that are kept.")
