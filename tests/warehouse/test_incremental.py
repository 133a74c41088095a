from dataclasses import replace

import pytest

from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import Exclusion
from reelrank.warehouse.incremental import BatchInputs
from reelrank.warehouse.tables import view_parameters
from tests.support.loading import load


def inputs_now(master):
    loads = master.manifest().loads
    return BatchInputs(master, loads, view_parameters(HALF_STARS, 5, {}, loads, has_catalogue=True), [])


def load_votes(master, count):
    load(master, votes=[(str(user), "1", 3.0, master.manifest().last_load) for user in range(count)])


@pytest.fixture
def counts_file(master):
    """Of a batch over two loads, after which a small one has come."""
    path = master.home.master / "derived" / "rating_counts" / "part-0.orc"
    path.parent.mkdir(parents=True)
    path.write_text("counts")
    load_votes(master, 100)
    load_votes(master, 1)
    inputs_now(master).note_as_computed()
    load_votes(master, 5)
    return path


def test_tables_are_built_on_once(master, counts_file):
    assert [inputs_now(master).take_counted_load() for _ in range(2)] == [2, None]


def erase(master):
    erased = master.home.erased
    erased.write(erased.read().with_user("1", 1000))


@pytest.mark.parametrize(
    "change",
    [
        lambda master, _: load_votes(master, 10),
        lambda master, _: master.update(lambda manifest: manifest.with_loads(manifest.loads[::2])),
        lambda master, _: erase(master),
        lambda _, counts_file: counts_file.write_text(""),
        lambda _, counts_file: counts_file.unlink(),
        lambda master, _: (master.home.hive / "computed.json").write_text("{"),
    ],
    ids=["many new rows", "undone load", "erasure", "file cut short", "file lost", "damaged note"],
)
def test_a_change_in_the_home_takes_a_full_batch(master, counts_file, change):
    change(master, counts_file)
    assert inputs_now(master).take_counted_load() is None


@pytest.mark.parametrize("changed", ["exclusions", "parameters"])
def test_so_does_an_exclusion_or_a_setting(master, counts_file, changed):
    inputs = inputs_now(master)
    values = {"exclusions": [Exclusion("1", 0, 9)], "parameters": inputs.parameters | {"kinds": '{"B": "Books"}'}}
    assert replace(inputs, **{changed: values[changed]}).take_counted_load() is None
