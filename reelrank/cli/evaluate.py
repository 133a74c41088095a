from functools import partial

import click

from reelrank.batch.training import job
from reelrank.console import job_settings, json_option, print_json
from reelrank.recommend.fitting.metrics import MIN_CASES
from reelrank.recommend.models import MODELS
from reelrank.warehouse.spark import spark_session

_HEADINGS = {"ndcg": "NDCG@10", "recall": "recall@20", "coverage": "coverage", "popularity_bias": "popularity bias"}


@click.command()
@click.option(
    "--model",
    "models",
    type=click.Choice(list(MODELS), case_sensitive=False),
    multiple=True,
    help="Only this model. Repeat it for several.",
)
@json_option
def evaluate(models: tuple[str, ...], as_json: bool) -> None:
    """Compare models offline, with standard errors.

    Each is fitted without the newest fifth of each sampled user's votes, and judged on those. Nothing is registered.
    """
    settings = job_settings()
    found = job.evaluate(settings, partial(spark_session, settings, "train"), list(dict.fromkeys(models or MODELS)))
    if as_json:
        print_json({"models": found})
        return
    if not found:
        click.echo(f"Too little to evaluate: it takes {MIN_CASES} users who liked one of their newest movies.")
        return
    click.echo(f"{'model':<20}" + "".join(f"{heading:>19}" for heading in _HEADINGS.values()))
    for model, scores in sorted(found.items(), key=lambda entry: -entry[1]["ndcg"]):
        cells = (f"{scores[name]:.4f} ± {scores[f'{name}_error']:.4f}" for name in _HEADINGS)
        click.echo(f"{model:<20}" + "".join(f"{cell:>19}" for cell in cells))
    click.echo(f"Over {scores['users']:,.0f} users; ± is one standard error.")
