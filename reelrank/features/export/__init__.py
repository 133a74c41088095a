"""Feature tables, and catalogue and usage files for an outside recommender."""

from functools import partial

from reelrank.feature import Feature, Lazy, command_step
from reelrank.features.export.settings import ExportSettings

own = partial(Lazy, __name__)

FEATURE = Feature(
    __name__,
    settings=ExportSettings,
    commands={"export": own("commands:export")},
    steps=[command_step("export", needs=("batch",))],
    erase_user=own("hooks:erase_user"),
)
