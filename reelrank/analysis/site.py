"""A site's tables as pandas DataFrames."""

import subprocess
import sys
import tempfile
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa

from reelrank import hql
from reelrank.analysis.tables import read_table
from reelrank.app import load_settings, open_runtime
from reelrank.domain.errors import ReelrankError
from reelrank.settings import environment_for
from reelrank.warehouse.spark.computed import last_computed


class Site:
    """It holds nothing open, and each call sees the tables as the last batch left them."""

    def __init__(self, home: str | PathLike[str] | None = None) -> None:
        self._settings = load_settings(home=None if home is None else Path(home))
        with open_runtime(self._settings) as runtime:
            if not runtime.has_site():
                raise ReelrankError(f"There is no site in {self._settings.home}. Name its home, or set REELRANK_HOME.")

    def __repr__(self) -> str:
        return f"reelrank.open({str(self._settings.home)!r})"

    def table_names(self) -> list[str]:
        return sorted(hql.NAMES)

    def table(self, name: str) -> pd.DataFrame:
        """One of reelrank's tables or views, whole. It starts no JVM."""
        if (known := name.strip().lower()) not in hql.NAMES:
            raise ReelrankError(
                f"There is no table {name!r}. Choose from {', '.join(self.table_names())}, or read your own with sql()."
            )
        with open_runtime(self._settings) as runtime, (master := runtime.master).batch_lock():
            return as_frame(read_table(known, master.storage, last_computed(master), master.manifest().loads))

    def sql(self, query: str) -> pd.DataFrame:
        """One Spark SQL statement, as `reelrank sql` runs it."""
        # In a process of its own: a JVM that lived on in a notebook would keep every other out of the metastore.
        with tempfile.TemporaryDirectory(prefix="reelrank-") as folder:
            answer = Path(folder, "answer.arrow")
            command = [sys.executable, "-m", "reelrank.analysis.sql_job", str(answer)]
            done = subprocess.run(
                command,
                input=query,
                capture_output=True,
                encoding="utf-8",
                env=environment_for(self._settings),
                check=False,
            )
            if done.returncode:
                raise ReelrankError(done.stderr.strip() or f"The query's process ended with status {done.returncode}.")
            with pa.OSFile(str(answer)) as file:
                return as_frame(pa.ipc.open_file(file).read_all())


def as_frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(
        date_as_object=False, coerce_temporal_nanoseconds=True, maps_as_pydicts="lossy"
    )
    return frame
