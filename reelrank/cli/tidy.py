import click

from reelrank.console import current_settings, json_option, print_json
from reelrank.ops import tidy as retention


@click.command()
@json_option
def tidy(as_json: bool) -> None:
    """Remove what the keep_* settings no longer keep. The schedule does this after each run."""
    removed = retention.tidy(current_settings())
    if as_json:
        print_json(removed)
    else:
        counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in removed.items() if count)
        click.echo(f"Removed {counts}." if counts else "Nothing is old enough to remove.")
