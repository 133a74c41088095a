"""What a feature adds to the whole. Each declares one `Feature`, and `reelrank.feature_list` lists them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol

from typing_extensions import TypeVar

if TYPE_CHECKING:
    from apiflask import APIFlask
    from prometheus_client import Metric

    from reelrank.db.documents import Document
    from reelrank.monitoring.problems import Problem
    from reelrank.monitoring.runs import Run
    from reelrank.system.supervisor import Supervisor

Runtime = TypeVar("Runtime", default=Any)  # `reelrank.runtime` holds the features, and fills this in with its class
Tick = Callable[[], object]  # called again and again


@dataclass(frozen=True)
class Lazy:
    """A function or class that is imported when it is needed, so that a process loads only what it uses."""

    package: str
    name: str  # within the package, as `module:function`

    def load(self) -> Any:
        return resolve_name(f"{self.package}.{self.name}")

    def __call__(self, *arguments: Any) -> Any:
        return self.load()(*arguments)


class Step(NamedTuple, Generic[Runtime]):
    """A part of each scheduled run."""

    name: str
    work: Callable[[Runtime, Run], object]  # returns its statistics, as JSON
    needs: tuple[str, ...] = ()  # it is skipped unless these earlier steps went well


def command_step(*words: str, needs: tuple[str, ...] = ()) -> Step:
    """What the command prints is the step's statistics."""
    return Step(words[0], lambda runtime, _: runtime.run_command(*words), needs)


class Job(NamedTuple):
    """A kind of job that the worker does when asked. It must be safe to repeat, from any point at which it was killed.

    `work` takes the runtime and the job's arguments, and returns JSON. It raises `Conflict` to refuse the job, and
    `Busy` to put it off.
    """

    work: Callable[..., Any]
    runs_spark: bool = False  # then it returns the words of the command to run, if there is still need


class Chore(NamedTuple, Generic[Runtime]):
    """What every host's worker does again and again."""

    if_failing: str  # for the log
    seconds: float
    prepare: Callable[[Runtime], Tick]


class Erasure(NamedTuple):
    removed: dict[str, int]
    waiting: Sequence[str] = ()  # where the user may still be found, and what ends that


class DashboardData(NamedTuple):
    without_database: Mapping[str, Any] = {}
    from_database: Callable[[], Mapping[str, Any]] = dict


class StatusLine(NamedTuple):
    """In the JSON of `status`, the `facts` of all lines with one `label` are a list of that name."""

    label: str
    text: str
    facts: Mapping[str, object]


class StreamMonitor(Protocol):
    def look(self) -> None: ...

    def look_if_due(self) -> None: ...


class TrafficSplit:
    """A subclass gives some users another model than the live one."""

    def arm_for(self, user_id: str) -> tuple[str, str] | None:
        """The experiment that they are in, and their model."""
        return None

    def models_in_use(self) -> Sequence[str]:
        return []


@dataclass(frozen=True)
class Feature(Generic[Runtime]):
    """Its `templates/` and `static/` are found in `package`. Whatever it leaves out does nothing."""

    package: str
    settings: Lazy | None = None  # a pydantic model
    commands: Mapping[str, Lazy] = field(default_factory=dict)  # a name of two words joins an existing group
    topics: Sequence[str] = ()  # its own logs, beside that of events
    archive: Callable[[Runtime, bool], object] = lambda *_: None  # into the warehouse; True accepts lost records
    shared_folders: Sequence[str] = ()  # see `MasterData.shared_folder`

    routes: Callable[[APIFlask], None] = lambda _: None
    links: Mapping[str, str] = field(default_factory=dict)  # in the site's navigation: labels, by endpoint
    panels: Mapping[str, str] = field(default_factory=dict)  # templates, by their place on another's page
    dashboard: Callable[[Runtime], DashboardData] = lambda _: DashboardData()
    status: Callable[[Runtime], Iterable[StatusLine]] = lambda _: ()
    problems: Callable[[Runtime], Iterable[Problem]] = lambda _: ()  # what is wrong now, as the database shows it
    metrics: Callable[[Runtime], Iterable[Metric]] = lambda _: ()
    preload: Callable[[Runtime], None] = lambda _: None  # into a web worker's memory, every second
    traffic_split: Callable[[Runtime], TrafficSplit] | None = None

    steps: Sequence[Step[Runtime]] = ()
    jobs: Mapping[str, Job] = field(default_factory=dict)  # by kind
    chores: Sequence[Chore[Runtime]] = ()
    kept_running: Callable[[Runtime], Iterable[str]] = lambda _: ()  # by `up`: commands, with their arguments
    beside_stream: Callable[[Runtime], StreamMonitor] | None = None
    beside_up: Callable[[Runtime, Supervisor], Tick] | None = None
    beside_demo: Callable[[Runtime, Supervisor, bool], AbstractContextManager[Tick | None]] = lambda *_: nullcontext()

    export_user: Callable[[Runtime, str], Mapping[str, Any]] = lambda *_: {}
    erase_user: Callable[[Runtime, str], Erasure] = lambda *_: Erasure({})  # at once, so it must wait for no job
    purge_user: Callable[[Runtime, str], Erasure] = lambda *_: Erasure({})  # later, while no job reads master data
    ban_user: Callable[[Runtime, str, bool], None] = lambda *_: None  # or unban; it must be safe to repeat
    # The first into the second; likewise. It returns whether it may have logged events of theirs of late.
    merge_user: Callable[[Runtime, str, str], bool | None] = lambda *_: None
    tidy: Callable[[Runtime], Mapping[str, int]] = lambda _: {}  # safe to repeat; returns how much of what it removed
    backup: Callable[[Runtime], Iterable[Path | Document[Any]]] = lambda _: ()  # each is copied before the next
