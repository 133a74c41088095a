import click

from reelrank.console import current_settings, json_option, print_json
from reelrank.data_prep.enrichment import job
from reelrank.data_prep.enrichment.cache import Outcome


@click.command()
@json_option
def enrich(as_json: bool) -> None:
    """Look up new users, and movies that have no title.

    Found movies are served from the next batch. A service that is down is a warning, and is asked again next time.
    """
    report = job.enrich(current_settings())
    if as_json:
        print_json(report._asdict())
    elif not report.steps:
        click.echo("Nothing to look up: neither enrich_movie_url nor enrich_user_url is set.")
    else:
        for name, result in report.steps.items():
            click.echo(f"{name}: " + ", ".join(f"{result[outcome]:,} {outcome}" for outcome in Outcome))
        click.echo(f"{report.movies_added:,} movies added to the catalogue")
