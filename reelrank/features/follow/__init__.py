"""Relaying a site's own Kafka topics, or Debezium's, into the event log."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(
    __name__,
    settings=Lazy(__name__, "settings:FollowSettings"),
    commands={"follow": Lazy(__name__, "commands:follow")},
    panels={"dashboard_tiles": "follow/tiles.html"},
    dashboard=Lazy(__name__, "hooks:dashboard"),
    status=Lazy(__name__, "hooks:status"),
    problems=Lazy(__name__, "hooks:problems"),
    metrics=Lazy(__name__, "hooks:metrics"),
    kept_running=Lazy(__name__, "hooks:commands"),
)
