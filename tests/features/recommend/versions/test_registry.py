import pytest

from reelrank.domain.errors import ReelrankError
from reelrank.features.recommend.versions.registry import OUTSIDE, POPULARITY


def add(registry, model="blend"):
    (draft := registry.root / ".draft").mkdir(parents=True)
    (draft / "weights").write_text(model)
    return registry.register(model, {"ridge": 3}, {"load": 2}, {"ndcg": 0.5}, draft)


def test_a_version_keeps_its_files_settings_data_and_scores(registry):
    version = add(registry)
    assert registry.versions() == [version] == [registry.find("blend-1")]
    assert (version.settings, version.data, version.scores) == ({"ridge": 3}, {"load": 2}, {"ndcg": 0.5})
    assert (registry.folder(version) / "weights").read_text() == "blend"
    assert registry.live() is None
    assert registry.find("popularity") == POPULARITY


@pytest.mark.parametrize("label", ["blend-2", "als-1", "", "blend-" + "9" * 40, "a\0\ud800"])
def test_an_unknown_label_is_refused(registry, label):
    add(registry)
    with pytest.raises(ReelrankError, match="models list"):
        registry.promote(label, "by hand")


def test_rollbacks_undo_promotions_one_by_one(registry):
    first, second = add(registry), add(registry, "als")
    for version in first, second, second:
        registry.promote(version.label, "by hand")
    assert registry.live() == second
    assert registry.roll_back() == first == registry.live()
    assert (registry.roll_back(), registry.live()) == (POPULARITY, None)
    with pytest.raises(ReelrankError, match="nothing to roll back"):
        registry.roll_back()


def test_pruning_spares_what_is_needed_and_no_label_comes_back(registry):
    registry.register(OUTSIDE, {"url": "http://127.0.0.1/"})
    labels = [add(registry).label for _ in range(6)]
    for label in labels[:3]:
        registry.promote(label, "by hand")
    assert registry.prune(1, spare={"blend-5"}) == ["blend-2", "blend-6"]
    assert sorted(path.name for path in registry.root.iterdir()) == ["blend-3", "blend-4", "blend-5", "blend-7"]
    assert registry.prune(0) == ["blend-5", "blend-7"]
    assert add(registry).label == "blend-8"
    assert registry.roll_back().label == "blend-3"
    assert registry.versions()[0].label == "outside-1"
