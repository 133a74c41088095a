"""`reelrank export`."""

from pathlib import Path

import click
import msgspec

from reelrank.console import job_runtime, json_option, print_json
from reelrank.domain.wording import counted
from reelrank.features.export import jobs


@click.command()
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="Folder to use instead of exports/ in the home."
)
@json_option
def export(out: Path | None, as_json: bool) -> None:
    """Write ratings as Parquet, feature tables, and catalogue and usage files for an outside recommender.

    Nothing is written if the newest export is current. With export_url set it is uploaded, and a failed upload exits 1.
    """
    result = jobs.export(job_runtime(), out)
    if as_json:
        manifest = msgspec.to_builtins(result and result.manifest)
        print_json({"folder": result and result.folder, "new": bool(result and result.is_new), "manifest": manifest})
    elif not result:
        click.echo("Nothing to export: master data is empty. See `reelrank ingest`.")
    else:
        files = counted(len(result.manifest.files), "file")
        state = f"Wrote {files} to" if result.is_new else "Nothing has changed since"
        click.echo(f"{state} {result.folder}")
        if (upload := result.manifest.upload) and upload.status == "started":
            click.echo(f"Its build at {upload.target} was started at {upload.time}")
