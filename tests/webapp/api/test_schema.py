"""/openapi.json, held against the routes by Schemathesis."""

from contextlib import suppress

import pytest
import schemathesis
from hypothesis import Phase, given, strategies
from hypothesis import settings as hypothesis_settings
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from schemathesis.core.control import SkipTest
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
KNOWN = {"movie_id": "1", "user_id": "u0", "product_id": "1"}


@pytest.fixture
def app(new_client, published, worker):
    return new_client(api_key="key").application


def test_every_operation_has_an_id_and_its_errors(app):
    paths = app.test_client().get("/openapi.json").json["paths"]
    operations = {(path, method): one for path, methods in paths.items() for method, one in methods.items()}
    assert len({one["operationId"] for one in operations.values()}) == len(operations)
    for (path, _), one in operations.items():
        assert path in ("/healthz", "/livez") or {"400", "401", "503"} < one["responses"].keys()
        assert ("security" in one) == ("x-scope" in one)


@pytest.mark.cluster  # for its time alone
@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_no_request_gets_a_500_or_an_answer_outside_the_schema(app, mode):
    operations = [result.ok() for result in schemathesis.openapi.from_wsgi("/openapi.json", app).get_all_operations()]
    statuses = set()
    for operation in operations:
        is_slow = operation.label in ("DELETE /api/users/{user_id}", "GET /api/users/{user_id}/export")

        @hypothesis_settings(max_examples=3 if is_slow else 12, phases=[Phase.generate])
        @given(case=operation.as_strategy(generation_mode=mode), is_known=strategies.booleans())
        def attempt(case, is_known):
            if is_known and isinstance(case.path_parameters, dict):
                case.path_parameters |= {name: KNOWN[name] for name in case.path_parameters.keys() & KNOWN.keys()}
            statuses.add(case.call_and_validate(headers={"Authorization": "Bearer key"}, checks=CHECKS).status_code)

        with suppress(SkipTest, Unsatisfiable):  # some operations take nothing that could be wrong
            attempt()
    assert statuses >= ({200, 202, 404} if mode.is_positive else {400})
