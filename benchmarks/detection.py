"""How well the detectors find made-up attacks in real ratings, and made-up feedback loops.

python -m benchmarks.detection PATH...    each is anything that `reelrank ingest` reads
"""

import resource
from pathlib import Path

import click

from tests.support.attacks import STYLES, read_history, score
from tests.support.loops import loop_anomalies, simulate


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--attacks", default=100, show_default=True, help="Of each style.")
@click.option("--sites", default=20, show_default=True, help="Simulated, of each kind.")
@click.option("--seed", default=0, show_default=True)
def main(paths, attacks, sites, seed):
    for path in paths:
        history = read_history(path)
        click.echo(f"{path.name}: {len(untouched := history.anomalies())} alerts untouched")
        for anomaly in untouched:
            click.echo(f"  {anomaly.message}")
        if not history.targets:
            continue
        click.echo(f"  {'style':<24}{'flagged':>10}{'precision':>10}{'recall':>10}{'strays':>10}")
        for name, style in STYLES.items():
            *shares, strays = score(history, style, attacks, f"{seed} {name}")
            click.echo(f"  {name:<24}{''.join(f'{share:>10.1%}' for share in shares)}{strays:>10.2f}")
    for name, options in (
        ("loop", {"loop": True}),
        ("no loop", {"loop": False}),
        ("real hit", {"loop": False, "hit": True}),
    ):
        flagged = sum(bool(loop_anomalies(*simulate(seed + site, **options))) for site in range(sites))
        click.echo(f"{name}: {flagged} of {sites} sites flagged")
    click.echo(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
