import click

from reelrank.console import current_settings, json_option, print_json
from reelrank.domain.times import format_timestamp
from reelrank.recommend import storage
from reelrank.recommend.outside import url_template, without_secrets
from reelrank.recommend.registry import OUTSIDE, POPULARITY, Registry, Version


@click.group()
def models() -> None:
    """List the versions of models, and choose which one serves."""


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Show every version with its offline score. A star marks the live one."""
    registry = Registry(current_settings(read_only=True))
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
    registry = Registry(current_settings())
    version = registry.find(label.strip().lower())
    if version != POPULARITY and version.model != OUTSIDE:
        storage.load(registry.folder(version))  # a damaged one is refused now
    registry.promote(version.label, "by hand")
    _tell_live(version, as_json)


@models.command()
@json_option
def rollback(as_json: bool) -> None:
    """Undo the latest promotion. Repeat it to go further back."""
    _tell_live(Registry(current_settings()).roll_back(), as_json)


@models.command("add-outside")
@click.argument("url")
@json_option
def add_outside(url: str, as_json: bool) -> None:
    """Register someone else's recommender, to promote it or try it in an experiment.

    The user's id takes the place of {user_id} in URL, or else goes at the end of its path.
    """
    version = Registry(current_settings()).register(OUTSIDE, {"url": url_template(url)})
    if as_json:
        print_json({"version": version.label})
    else:
        click.echo(f"Registered as {version.label}. It is not live.")


def _tell_live(version: Version, as_json: bool) -> None:
    if as_json:
        print_json({"live": version.label})
    else:
        click.echo(f"{version.label} is live.")


def _settings(version: Version) -> dict[str, object]:
    return {"url": without_secrets(version.settings["url"])} if version.model == OUTSIDE else dict(version.settings)


def _as_json(version: Version) -> dict[str, object]:
    return version._asdict() | {"settings": _settings(version), "created": format_timestamp(version.created_ms)}
