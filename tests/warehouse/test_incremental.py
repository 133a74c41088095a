from dataclasses import replace

import pytest

from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import Exclusion
from reelrank.warehouse.incremental import BatchInputs
from reelrank.warehouse.metastore import delete_older_tables, derived_folders, last_computed, record_computed
from reelrank.warehouse.tables import view_parameters
from tests.support.loading import load


def inputs_now(master):
    loads = master.manifest().loads
    return BatchInputs(
        master,
        loads,
        view_parameters(HALF_STARS, 5, {}, loads, has_catalogue=True),
        [],
        master.erased.read().latest_ms(),
    )


def load_votes(master, count):
    load(master, votes=[(str(user), "1", 3.0, master.manifest().last_load) for user in range(count)])


@pytest.fixture
def counts_file(master):
    """Of a batch over two loads, after which a small one has come."""
    path = master.home.master / derived_folders("g1")["rating_counts"] / "part-0.orc"
    path.parent.mkdir(parents=True)
    path.write_text("counts")
    load_votes(master, 100)
    load_votes(master, 1)
    inputs = inputs_now(master)
    record_computed(master, inputs.as_computed("g1", derived_folders("g1"), inputs.parameters))
    load_votes(master, 5)
    return path


def test_tables_are_built_on(master, counts_file):
    assert inputs_now(master).can_build_on(last_computed(master))


def test_a_batch_that_wakes_late_neither_replaces_nor_deletes_a_later_ones_tables(master, counts_file):
    computed = last_computed(master)
    for generation in "g0", "g2":  # an earlier batch's, and one that is under way
        master.storage.write_text(f"{derived_folders(generation)['movies']}/part-0.orc", "")
    record_computed(master, inputs_now(master).as_computed("g0", derived_folders("g0"), {}))
    delete_older_tables(master)
    assert (last_computed(master), sorted(master.storage.entries("derived"))) == (
        computed,
        ["movies.g2", "rating_counts.g1"],
    )


def erase(master):
    master.erased.update(lambda erased: erased.with_user("1", 1000))


@pytest.mark.parametrize(
    "change",
    [
        lambda master, _: load_votes(master, 10),
        lambda master, _: master.update(lambda manifest: manifest.with_loads(manifest.loads[::2])),
        lambda master, _: erase(master),
        lambda _, counts_file: counts_file.write_text(""),
        lambda _, counts_file: counts_file.unlink(),
    ],
    ids=["many new rows", "undone load", "erasure", "file cut short", "file lost"],
)
def test_a_change_in_the_home_takes_a_full_batch(master, counts_file, change):
    change(master, counts_file)
    assert not inputs_now(master).can_build_on(last_computed(master))


@pytest.mark.parametrize("changed", ["exclusions", "parameters"])
def test_so_does_an_exclusion_or_a_setting(master, counts_file, changed):
    inputs = inputs_now(master)
    values = {"exclusions": [Exclusion("1", 0, 9)], "parameters": inputs.parameters | {"kinds": '{"B": "Books"}'}}
    assert not replace(inputs, **{changed: values[changed]}).can_build_on(last_computed(master))
