"""The real commands, in this process."""

import json

from click.testing import CliRunner

from reelrank.cli.main import cli
from reelrank.settings import environment_for


def invoke(settings, *arguments, status=0, **options):
    result = CliRunner().invoke(
        cli, map(str, arguments), env=environment_for(settings), catch_exceptions=False, **options
    )
    assert result.exit_code == status, result.output
    return result


def invoke_json(settings, *arguments, **options):
    return json.loads(invoke(settings, *arguments, "--json", **options).stdout)
