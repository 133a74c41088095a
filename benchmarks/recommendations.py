"""The default model beside its peers, at one cut of real ratings. Each peer is tuned on an earlier cut."""

from collections.abc import Iterator, Sequence

import click
import numpy as np
from scipy.sparse import csr_array

from benchmarks.measuring import measure as measure_command
from benchmarks.measuring import report
from benchmarks.site import Site
from reelrank.app import open_runtime
from reelrank.data_prep.sources.download import DownloadFailed, fetch
from reelrank.features.recommend.fitting.data import TrainingData, cut
from reelrank.features.recommend.fitting.fitters import Choice, Fitter
from reelrank.features.recommend.fitting.metrics import measure
from reelrank.features.recommend.fitting.probes import Probes
from reelrank.features.recommend.fitting.selection import FITTERS
from reelrank.features.recommend.fitting.signals import ease
from reelrank.features.recommend.inputs.history import Array, History
from reelrank.features.recommend.jobs import current_corpus
from reelrank.features.recommend.models.base import Arrays, Scorer
from reelrank.features.recommend.models.blend import Blend

_MOST_CASES = 10_000
_BOTH = "EASE plus trending"


class Peer(Scorer):
    """A weighted sum of plain EASE and of recent likes, each scaled to the same spread."""

    def can_use(self, history: History) -> bool:
        return True

    def scores(self, history: History, is_open: Array) -> Array:
        scores = self.arrays["trend"].copy()
        if (weights := self.arrays.get("ease")) is not None:
            is_known = history.items < len(weights)
            votes = 1 / (1 + np.arange(history.size) / self.arrays["half_age"])
            personal = votes[is_known].astype(np.float32) @ weights[history.items[is_known]]
            scores[: len(weights)] += personal / (personal.std() + 1e-9)
        return scores


class PeerFitter(Fitter):
    model = Peer

    def __init__(self, choices: Sequence[Choice]) -> None:
        self.choices = choices

    def arrays(self, data: TrainingData, choices: Sequence[Choice]) -> Iterator[Arrays]:
        entries, size, by_ridge = data.entries, min(data.known, int((data.viewers > 1).sum())), {}
        seen = csr_array((np.ones(entries.size, np.float32), (data.users, entries.items)))[:, :size]
        for choice in choices:
            likes = np.bincount(entries.items, entries.is_liked * 0.5 ** (data.ages / choice["half_life"]))[
                : data.known
            ]
            arrays = {"trend": choice["weight"] * likes / likes.std()}
            if ridge := choice.get("ridge"):
                by_ridge = by_ridge if ridge in by_ridge else {ridge: ease(seen, ridge)}
                arrays |= {"ease": by_ridge[ridge], "half_age": np.array(choice["half_age"])}
            yield arrays


PEERS = {
    "trending": PeerFitter([{"half_life": half_life, "weight": 1} for half_life in (0.01, 0.05, 0.25, 100)]),
    "EASE": PeerFitter(
        [{"ridge": ridge, "half_age": np.inf, "half_life": 100, "weight": 1e-6} for ridge in (100, 400, 1600)]
    ),
    "item neighbours": FITTERS["cooccurrence"],
    "ALS": FITTERS["als"],
    _BOTH: PeerFitter(
        [
            {"ridge": 400, "half_age": 5, "half_life": half, "weight": weight}
            for half in (0.01, 0.1)
            for weight in (0.3, 1, 3)
        ]
    ),
}


def compare_recommendations(site: Site) -> None:
    """Generated ratings have no tastes in them, so without --files it fetches the demo's."""
    settings, files = site.beside("tastes"), site.options.files
    try:
        measure_command(settings, "ingest", files or fetch(settings.data_url, settings.home.parent))
    except DownloadFailed as error:
        click.echo(f"Recommendations are not compared. {error} Give --files.")
        return
    with open_runtime(settings) as runtime, current_corpus(runtime) as corpus:
        scored, ndcg = cut(corpus.data, most_cases=_MOST_CASES), {}
        models = {
            name: fitter.trial(corpus.data, scored).model
            for name, fitter in (PEERS | {"blend": FITTERS["blend"]}).items()
        }
    if models["blend"] is None:
        raise click.ClickException("These ratings have too few users, or too few different times, to cut.")
    models["blend, uncalibrated"] = Blend(
        {**models["blend"].arrays, "calibration": np.array(0)}, models["blend"].ratings
    )
    for name, model in models.items():
        scores = measure(model, scored)
        ndcg[name] = scores["ndcg"]
        others = ", ".join(
            f"{one} {scores.get(one, np.nan):.3f}" for one in ("coverage", "own_genre", "disliked_genre")
        )
        click.echo(f"{name}: NDCG@10 {scores['ndcg']:.4f} ± {scores['ndcg_error']:.4f}, {others}")
    for name, cases in Probes(models["blend"], scored.past).all().items():
        click.echo(f"blend: {name} {cases.mean():.3f} over {len(cases)} cases")
    for peer in max(PEERS.keys() - {_BOTH}, key=ndcg.get), _BOTH:
        report(f"NDCG@10 against {peer}", ndcg["blend"], ndcg[peer], ndcg["blend"] / ndcg[peer])
