"""A home of every format and its backup, as make.py left them, give the answers that their release gave."""

import json
import re
from functools import partial

import pytest

from tests.release.questions import BOMBED, HOMES, STAGES, VERSIONS
from tests.support.waiting import wait_until

FROM_THE_BLEND = {1: "/recommend|/similar|--model blend", 2: "/ann/recommend|/similar|--model blend"}

pytestmark = pytest.mark.cluster  # for their time alone: each home takes several batches and a training


def about(number):
    """A model's scores differ in their last digits from one processor to another."""
    return pytest.approx(float(number), abs=1e-4)


def timeless(fields):
    """An experiment that nothing checks comes to have a problem, however it was left."""
    return {name: value for name, value in fields.items() if name != "problem" or "arms" not in fields}


def without_row_counts(answers):
    """How many rows the store needs is its own affair."""
    return {
        name: found | {"rows_compared": None} if name.startswith("audit") else found for name, found in answers.items()
    }


def without_additions(found, recorded):
    """An object may have gained fields, and a refusal may offer more choices."""
    if isinstance(found, str) and isinstance(recorded, str) and "Input should be '" in recorded:
        return recorded if set(re.findall(r"\w+", recorded)) <= set(re.findall(r"\w+", found)) else found
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {name: without_additions(found[name], recorded[name]) for name in found.keys() & recorded.keys()}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return list(map(without_additions, found, recorded))
    return found


@pytest.fixture(scope="module", params=VERSIONS, ids="format {}".format)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def answers(kept, version):
    return partial(getattr, kept(version))


def test_a_home_of_every_earlier_format_is_kept(product):
    product.run(home := product.folder / "new", "loads list")  # which makes the home
    assert set(range(1, product.json(home, "status")["format"])) <= set(VERSIONS)


@pytest.mark.parametrize("stage", STAGES)
def test_the_answers_are_those_of_the_release(answers, version, stage):
    recorded = json.loads((HOMES / f"format-{version}.json").read_text(), parse_float=about, object_hook=timeless)[
        stage
    ]
    recorded = without_row_counts(recorded)
    from_the_blend = FROM_THE_BLEND[version]  # which is trained again
    recorded = {name: found for name, found in recorded.items() if not re.search(from_the_blend, name)}
    assert without_additions(without_row_counts(answers(stage)), recorded) == recorded


def test_an_older_blend_is_trained_again_and_keeps_its_record(product, kept, version):
    home, before = kept(version).home, kept(version).opened["models list"]
    with product.serving(home) as client:
        wait_until(lambda: client.get("/api/movies/1/similar").json()["model"] == "blend-1", "the model", 300)
    assert product.json(home, "models list") == before


def test_what_waited_in_the_log_is_applied_and_an_audit_finds_nothing(answers):
    found = answers("carried_on")
    assert found["stream lag after"] == 0
    assert found["audit of batch"]["differences"] == []
    ratings = found["/api/users/waiting/ratings"]["body"]["results"]
    assert {each["movie_id"]: each["rating"] for each in ratings} == {"uncatalogued": 3, "3": 4.5}


@pytest.mark.parametrize("stage", ["carried_on", "restored"])
def test_what_was_erased_undone_or_excluded_stays_out(answers, stage):
    found = answers(stage)
    for user in "gone", "undone":
        assert found[f"/api/users/{user}/ratings"]["body"]["results"] == []
        assert not any(held for name, held in found[f"user export {user}"].items() if name != "user_id")
    assert found[f"/api/movies/{BOMBED}"]["body"]["histogram"]["0.5"] == 0
    assert [each["rating"] for each in found["user export bomber-0"]["ratings"]] == [0.5]


@pytest.mark.parametrize("stage", ["carried_on", "restored"])
def test_a_vote_that_a_stored_row_dated_ahead_had_beaten_now_counts(kept, stage):
    found = getattr(kept(2), stage)
    assert [found[f"/api/ratings/{user}/14"]["body"]["rating"] for user in ("ahead-1", "ahead-2")] == [2, 5]
