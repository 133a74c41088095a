from pathlib import Path

import click

from reelrank.console import current_settings
from reelrank.ops.demo import run_demo


@click.command()
@click.option("--data", type=click.Path(path_type=Path), help="Your own files, folder or zip, instead of a download.")
@click.option("--port", type=click.IntRange(0, 65535), help="Port of the site.  [default: 8000, or a free one]")
@click.option("--visitors", is_flag=True, help="Add simulated visitors, so that every panel of /dashboard is alive.")
def demo(data: Path | None, port: int | None, visitors: bool) -> None:
    """Get data, then run batch, stream, replay and web, and train a model.

    Downloads MovieLens's ml-latest-small. Without a network it uses a built-in sample with generated ratings.
    """
    try:
        run_demo(current_settings(port=port), data and data.expanduser(), _announce, visitors=visitors)
    except KeyboardInterrupt:
        click.echo("\nThe demo has stopped.", err=True)


def _announce(address: str) -> None:
    click.echo(f"\nreelrank is running at {address}\nPress Ctrl-C to stop it.\n")
