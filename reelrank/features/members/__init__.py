"""A user as a whole: their lists and summary, signing in, bans, merges, export and erasure."""

from reelrank.db.job_kinds import PURGE, RECOVER_MERGES
from reelrank.feature import Feature, Job, Lazy

ARCHIVE, ERASE, MERGE, MERGE_VISITOR = "archive", "erase", "merge", "merge_visitor"  # kinds of job

FEATURE = Feature(
    __name__,
    commands={"user": Lazy(__name__, "commands:user")},
    routes=Lazy(__name__, "routes:install"),
    links={"me.show": "Yours"},
    panels={"footer": "members/signed_in.html", "movie_beside": "members/watchlist_button.html"},
    export_user=Lazy(__name__, "hooks:export_user"),
    erase_user=Lazy(__name__, "hooks:erase_user"),
    tidy=Lazy(__name__, "hooks:tidy"),
    jobs={
        ARCHIVE: Job(Lazy(__name__, "export:archive_logs")),
        ERASE: Job(Lazy(__name__, "erase:hide_user")),
        PURGE: Job(Lazy(__name__, "erase:purge_unless_busy")),
        RECOVER_MERGES: Job(Lazy(__name__, "merge:recover_earlier_merges")),
        MERGE: Job(Lazy(__name__, "merge:merge_user")),
        MERGE_VISITOR: Job(Lazy(__name__, "merge:merge_visitor")),
    },
)
