"""`reelrank train`, `evaluate`, `models` and `recommend`."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
from click.core import ParameterSource
from threadpoolctl import threadpool_limits

from reelrank.console import current_runtime, job_runtime, json_option, print_json, print_result
from reelrank.domain.ids import clean_user_id
from reelrank.domain.times import format_timestamp
from reelrank.domain.wording import counted
from reelrank.features.recommend.fitting.metrics import MIN_USERS
from reelrank.features.recommend.lists.as_csv import UserList, as_table, write_csv, write_file
from reelrank.features.recommend.models import DEFAULT_MODEL, MODELS
from reelrank.features.recommend.parts import open_recommender, open_registry, open_traffic_split
from reelrank.features.recommend.versions import storage
from reelrank.features.recommend.versions.outside import url_template, without_secrets
from reelrank.features.recommend.versions.registry import OUTSIDE, POPULARITY, Version
from reelrank.serving.catalogue.filter import all_of, parse_filter, shorthand
from reelrank.serving.schema.movie_rows import ALL_GENRES

logger = logging.getLogger(__name__)

_TABLES = (
    ("ndcg", "recall", "coverage", "popularity_bias"),
    ("own_genre", "narrow_taste", "little_known_first", "little_known_hits"),
    ("disliked_genre", "disliked_series", "loose_reasons", "chance_words", "series_first"),
)
_HEADINGS = {"ndcg": "NDCG@10", "recall": "recall@20"}
_RATING_ERRORS = (
    "Predicted ratings: RMSE {rmse:.4f} ± {rmse_error:.4f} over {users:,.0f} users. Damped biases: {biases_rmse:.4f}."
)
_MODEL = click.Choice(list(MODELS), case_sensitive=False)
_YEAR = click.IntRange(0, 9999)


@click.command()
@click.option("--model", type=_MODEL, default=DEFAULT_MODEL, show_default=True)
@click.option("--no-promote", is_flag=True, help="Register the version, but leave the live one as it is.")
@click.option("--again", metavar="LABEL", help="Instead, replace this version's files if they cannot be loaded.")
@json_option
def train(model: str, no_promote: bool, again: str | None, as_json: bool) -> None:
    """Fit a model on all votes and watches, and register it as a new version.

    It goes live unless it is worse than the live one. Servers switch without a restart.
    """
    from reelrank.features.recommend import jobs  # the other commands need not wait for PySpark

    if again is not None:
        if no_promote or click.get_current_context().get_parameter_source("model") != ParameterSource.DEFAULT:
            raise click.UsageError(
                "--again keeps the version's model and place, so it takes no --model or --no-promote."
            )
        is_trained = jobs.train_again(job_runtime(), label := again.strip().lower())
        said = f"{label} was trained again." if is_trained else f"{label} can be loaded, and stays as it is."
        print_result(as_json, {"version": label, "trained": is_trained}, said)
        return
    version, is_better, is_promoted, reason = jobs.train(job_runtime(), model, promote=not no_promote)
    if as_json:
        verdict = {"promoted": is_promoted, "better": is_better, "reason": reason}
        details = {"settings": version.settings, "scores": version.scores} if version else {}
        print_json({"version": version and version.label, **verdict, **details})
    elif version is None:
        click.echo(f"Nothing to train on: {reason}. See `reelrank ingest`.")
    elif is_promoted:
        click.echo(f"{version.label} is live: {reason}.")
    else:
        click.echo(f"{version.label} is registered but not live: {'--no-promote' if no_promote else reason}.")
        click.echo(f"To serve it, run `reelrank models promote {version.label}`.")


@click.command()
@click.option("--model", "models", type=_MODEL, multiple=True, help="Only this model. Repeat it for several.")
@json_option
def evaluate(models: tuple[str, ...], as_json: bool) -> None:
    """Compare models offline, with standard errors.

    One moment cuts off the newest fifth of all votes. Each model is fitted on what came before, and judged on
    the visits that followed. Nothing is registered.
    """
    from reelrank.features.recommend import jobs  # the other commands need not wait for PySpark

    found, errors = evaluation = jobs.evaluate(job_runtime(), list(dict.fromkeys(models or MODELS)))
    if as_json:
        print_json(evaluation._asdict())
        return
    if not found:
        click.echo(f"Too little to evaluate: it takes {MIN_USERS} users with a like among the newest fifth of votes.")
        return
    for names in _TABLES:
        click.echo(f"{'model':<20}" + "".join(f"{_HEADINGS.get(name, name.replace('_', ' ')):>20}" for name in names))
        for model, scores in sorted(found.items(), key=lambda entry: -entry[1]["ndcg"]):
            cells = (f"{scores[name]:.4f} ± {scores[f'{name}_error']:.4f}" if name in scores else "" for name in names)
            click.echo(f"{model:<20}" + "".join(f"{cell:>20}" for cell in cells))
        click.echo()
    click.echo(f"Over {counted(int(scores['users']), 'user')}; ± is one standard error.")
    if errors:
        click.echo(_RATING_ERRORS.format_map(errors))


@click.group()
def models() -> None:
    """List the versions of models, and choose which one serves."""


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Show every version with its offline score. A star marks the live one."""
    registry = open_registry(current_runtime(read_only=True))
    versions, live = registry.versions(), registry.live() or POPULARITY
    if as_json:
        promotions = [promotion._asdict() for promotion in registry.promotions()]
        print_json({"live": live.label, "versions": list(map(_as_json, versions)), "promotions": promotions})
        return
    click.echo(f"{'*' if live == POPULARITY else ' '} {POPULARITY.label:<22} built in")
    for version in versions:
        scores = version.scores
        score = f"NDCG@10 {scores['ndcg']:.4f} ± {scores['ndcg_error']:.4f}" if scores else "no score"
        settings = ", ".join(f"{name} {value}" for name, value in _settings(version).items())
        created = format_timestamp(version.created_ms)
        click.echo(f"{'*' if version == live else ' '} {version.label:<22} {created}  {score:<23}  {settings}".rstrip())


@models.command()
@click.argument("label")
@json_option
def promote(label: str, as_json: bool) -> None:
    """Make the version LABEL live, whatever its score. Servers switch within a second."""
    registry = open_registry(current_runtime())
    version = registry.find(label.strip().lower())
    if version != POPULARITY and version.model != OUTSIDE:
        storage.load(registry.folder(version))  # a damaged one is refused now
    registry.promote(version.label, "by hand")
    print_result(as_json, {"live": version.label}, f"{version.label} is live.")


@models.command()
@json_option
def rollback(as_json: bool) -> None:
    """Undo the latest promotion. Repeat it to go further back."""
    version = open_registry(current_runtime()).roll_back()
    print_result(as_json, {"live": version.label}, f"{version.label} is live.")


@models.command("add-outside")
@click.argument("url")
@json_option
def add_outside(url: str, as_json: bool) -> None:
    """Register someone else's recommender, to promote it or try it in an experiment.

    The user's id takes the place of {user_id} in URL, or else goes at the end of its path.
    """
    version = open_registry(current_runtime()).register(OUTSIDE, {"url": url_template(url)})
    print_result(as_json, {"version": version.label}, f"Registered as {version.label}. It is not live.")


def _settings(version: Version) -> dict[str, object]:
    return {"url": without_secrets(version.settings["url"])} if version.model == OUTSIDE else dict(version.settings)


def _as_json(version: Version) -> dict[str, object]:
    return version._asdict() | {"settings": _settings(version), "created": format_timestamp(version.created_ms)}


@click.command()
@click.argument("users", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="For every user who has rated or watched anything.")
@click.option("-n", "count", type=click.IntRange(1, 1000), default=20, show_default=True, help="Movies for each user.")
@click.option("--genre", default=ALL_GENRES, help="Only movies of this genre.")
@click.option("--year-from", type=_YEAR, help="Only movies of this year or later.")
@click.option("--year-to", type=_YEAR, help="Only movies of this year or earlier.")
@click.option("--filter", "condition", default="", help="Only movies that pass this SQL condition.")
@click.option("--model", "label", metavar="LABEL", help="This version, instead of the one that the site would use.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A file instead of standard output.")
@json_option
def recommend(
    users: tuple[str, ...],
    everyone: bool,
    count: int,
    genre: str,
    year_from: int | None,
    year_to: int | None,
    condition: str,
    label: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Write the lists that the site would serve to USERS, as CSV: user_id,rank,movie_id,title,score."""
    if everyone == bool(users):
        raise click.UsageError("Give some user ids or --all, and not both.")
    if everyone and as_json and not out:
        raise click.UsageError("With --all, --json gives only a summary, so the lists need --out.")
    runtime, models = current_runtime(read_only=True), Counter[str]()
    genres = [] if genre.strip().upper() == ALL_GENRES else [genre]
    wanted = all_of(parse_filter(condition), shorthand(genre=genres, year_from=year_from, year_to=year_to))
    chosen = [clean_user_id(user_id) for user_id in users]
    if label:
        label = open_registry(runtime).find(label.strip().lower()).label
    with threadpool_limits(1, "blas"):
        view = runtime.queries.live()
        recommender, split = open_recommender(runtime), open_traffic_split(runtime)

        def lists() -> Iterator[UserList]:
            for user_id in chosen or view.all_users():
                _, arm = split.arm_for(user_id) or (None, None)
                made = recommender.recommend(user_id, count, wanted, label=label or arm)
                models[made.model] += 1
                if models.total() % 20_000 == 0:
                    logger.info("%s users so far", f"{models.total():,}")
                yield user_id, made

        if out:
            write_file(out, lists())
        elif not as_json:
            write_csv(sys.stdout, lists())
        rows = {} if out or not as_json else {"results": as_table(lists()).to_pylist()}
    logger.info("Lists by model: %s", ", ".join(f"{model} {made:,}" for model, made in models.items()) or "none")
    if as_json:
        print_json({"users": models.total(), "models": models, "out": out, **rows})
