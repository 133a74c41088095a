from pathlib import Path

import click

from reelrank.console import current_settings, json_option, print_json
from reelrank.ops.backup import back_up


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Copy the home into a tar file, while it runs.

    The copy holds every event that was acknowledged before it began. A name that ends in .gz is compressed.
    """
    label = back_up(current_settings(), file.resolve())
    size = file.stat().st_size
    if as_json:
        print_json({"file": file, "bytes": size, "time": label.time, "left_out": label.left_out})
    else:
        click.echo("\n".join([f"Wrote {file}: {size / 1e6:,.1f} MB, as of {label.time}.", *label.left_out]))
