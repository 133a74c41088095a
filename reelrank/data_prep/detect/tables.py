"""The tables in a file, whatever their container. Formats are recognised on these."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from reelrank.data_prep.containers.json_arrays import is_json_array, write_arrays
from reelrank.data_prep.containers.json_lines import JsonLines, is_json_lines
from reelrank.data_prep.containers.parquet import Parquet, is_parquet
from reelrank.data_prep.formats.ratings import Ratings
from reelrank.data_prep.formats.registry import BUILT_IN, FORMATS
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.sources.paths import Source
from reelrank.data_prep.sources.workbooks import is_workbook, write_sheets
from reelrank.data_prep.text import TextFile

CONTAINERS = {container.container: container for container in (Parquet, JsonLines)}

Table = Callable[[str], TextFile]  # from a format's encoding


def tables_in(source: Source, options: ReadOptions, held: ExitStack) -> list[Table]:
    """A workbook or a JSON array may have several. They can be read for as long as `held` is."""
    as_text = _opener(source, options)
    plugins = (format for format in FORMATS.values() if format not in BUILT_IN)
    if any(plugin.recognises(as_text(plugin.encoding)) for plugin in plugins):
        return [as_text]
    if is_parquet(source):
        return [_opener(source, options, Parquet)]
    if not (is_workbook(source) or _is_array(as_text, options)):
        return [_of_lines(as_text, options)]
    folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="reelrank-")))
    parts = write_sheets(source, folder) if is_workbook(source) else write_arrays(as_text("utf-8"), folder)
    return [_of_lines(_opener(part, options), options) for part in source.converted(parts)]


def _is_array(as_text: Table, options: ReadOptions) -> bool:
    """A single line that is a rating is none, whatever lists it holds."""
    text = as_text("utf-8")
    is_one_object = len(text.filled_head) == 1 and is_json_lines(text)
    return is_json_array(text) and not (is_one_object and Ratings().recognises(_of_lines(as_text, options)("utf-8")))


def _of_lines(as_text: Table, options: ReadOptions) -> Table:
    text = as_text("utf-8")
    return _opener(text.source, options, JsonLines) if is_json_lines(text) else as_text


def _opener(source: Source, options: ReadOptions, container: type[TextFile] = TextFile) -> Table:
    """The user's encoding goes before the format's, which is only for lines of text."""

    @cache
    def opened(own: str) -> TextFile:
        return container(source, options.encoding or own, is_implied=not options.encoding, choices=options.columns)

    return opened if container is TextFile else lambda _: opened("utf-8")
