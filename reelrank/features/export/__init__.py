"""Feature tables, and catalogue and usage files for an outside recommender."""

from reelrank.feature import Feature, Lazy, command_step

EXPORTS_FOLDER = "exports"

FEATURE = Feature(
    __name__,
    settings=Lazy(__name__, "settings:ExportSettings"),
    commands={"export": Lazy(__name__, "commands:export")},
    shared_folders=[EXPORTS_FOLDER],
    steps=[command_step("export", needs=("batch",))],
    purge_user=Lazy(__name__, "hooks:purge_user"),
)
