"""Runs in a process of its own, beside the code under test: the only file here that imports reelrank.

It answers each line of standard input. Commands share the process, so that all of them cost one JVM start.
"""

import inspect
import io
import json
import os
import pkgutil
import sys
import time
from contextlib import redirect_stdout
from importlib.metadata import entry_points
from unittest.mock import patch

import click
from pydantic import SecretStr
from pydantic_core import to_jsonable_python

import reelrank
from reelrank.cli.main import main

HOMES_MADE_NS = 1_798_891_600 * 10**9


def settings_class_and_app():
    """The only internal names that these tests know. Follow them here when they move."""
    from reelrank.app import Settings, create_app

    return Settings, create_app(Settings())


def command(*arguments):
    sys.argv = ["reelrank", *arguments]
    with redirect_stdout(io.StringIO()) as output:
        try:
            main()
        except SystemExit as ending:
            return ending.code or 0, output.getvalue()
    return 0, output.getvalue()


def create_key(name, scope):
    """Its secret is its name, so that the tests know it."""
    with patch("secrets.token_urlsafe", return_value=name):
        return command("keys", "create", name, "--scope", scope)


def location():
    return reelrank.__file__


def surface(*public_names):
    settings, app = settings_class_and_app()
    return {
        "commands": dict(_commands(_root_command(), "reelrank")),
        "settings": _settings(settings),
        "routes": _routes(app),
        "names": {name: found for name in public_names if (found := _public(name)) is not None},
        "scripts": {point.name: point.value for point in entry_points(group="console_scripts", name="reelrank")},
    }


def _root_command():
    """Whichever one `main` runs, so that its name and module are free to change."""
    with patch.object(click.Command, "main", autospec=True) as run:
        main()
    return run.call_args.args[0]


def _commands(command, path, parent=None):
    context = click.Context(command, parent, **command.context_settings)
    parameters = command.get_params(context)
    arguments = [each for each in parameters if isinstance(each, click.Argument)]
    # As a user gives them: by place or by flag, never by their Python names.
    named = {f"argument {place}": each for place, each in enumerate(arguments, 1)}
    named |= {flag: each for each in parameters if each not in arguments for flag in each.opts + each.secondary_opts}
    yield path, {"parameters": {name: _parameter(each) for name, each in named.items()}}
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}", context)


def _parameter(parameter):
    facts = parameter.to_info_dict()
    kind = {key: value for key, value in facts["type"].items() if key not in ("name", "func")}
    if kind["param_type"] == "Func":  # text that the command parses
        kind = {"param_type": "String"}
    if facts.get("is_flag"):
        return {"is_flag": True, "default": bool(facts["default"]), "required": facts["required"]}
    return kind | {key: facts[key] for key in ("default", "required", "nargs", "multiple")}


def _settings(settings):
    schemas, prefix = settings.model_json_schema()["properties"], settings.model_config["env_prefix"]
    found = {}
    for name, field in settings.model_fields.items():
        default = field.get_default(call_default_factory=True)
        found[name] = {key: value for key, value in schemas[name].items() if key not in ("title", "description")} | {
            "default": default.get_secret_value() if isinstance(default, SecretStr) else default,
            "variable": f"{prefix}{field.validation_alias or name}".upper(),
        }
    return found


def _routes(app):
    methods = {}
    for rule in app.url_map.iter_rules():
        methods.setdefault(rule.rule, set()).update(rule.methods)
    return {path: {"methods": sorted(names)} for path, names in methods.items()}


def _public(name):
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None
    if not inspect.isclass(found):
        return {}
    own = [base for base in found.__mro__ if base.__module__.startswith("reelrank")]
    members = {member for base in own for member in [*vars(base), *inspect.get_annotations(base)] if member[0] != "_"}
    methods = {member: value for member in members if inspect.isfunction(value := getattr(found, member, None))}
    return {
        "members": sorted(members),
        "signatures": {member: _needed(method) for member, method in methods.items()},
        "abstract": sorted(getattr(found, "__abstractmethods__", ())),  # one more would break every subclass
    }


def _needed(function):
    return [name for name, each in inspect.signature(function).parameters.items() if each.default is each.empty]


def _keep_the_clock_after_the_homes():
    """A batch that is dated before a load's undoing does not count as having published it."""
    now_ns = time.time_ns
    if (behind_ns := HOMES_MADE_NS - now_ns()) > 0:
        time.time_ns = lambda: now_ns() + behind_ns


if __name__ == "__main__":
    _keep_the_clock_after_the_homes()
    # A stray print, or a child's, must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        os.environ["REELRANK_HOME"], function, *arguments = json.loads(line)
        print(json.dumps(to_jsonable_python(globals()[function](*arguments))), file=answers, flush=True)
