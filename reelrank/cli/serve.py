import click

from reelrank.console import current_settings


@click.command()
@click.option("--host", help="Address to listen on. Any but loopback needs REELRANK_API_KEY.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="Port to listen on; 0 picks a free one.  [default: 8000]")
@click.option("--workers", type=click.IntRange(min=1), help="Number of worker processes.  [default: 2]")
def serve(host: str | None, port: int | None, workers: int | None) -> None:
    """Serve the pages and the JSON API."""
    from reelrank.webapp.server import run_server  # `reelrank --help` need not wait for Flask

    run_server(current_settings(read_only=True, host=host, port=port, workers=workers))
