"""What each person did, in plain Python that knows nothing of logs, copies or stores."""

from collections import defaultdict
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Act:
    movie: str  # that it was cast for
    rating: float | None
    time_ms: int
    load: str | None = None
    through: tuple[str, ...] = ()  # the ids that it had before


class People:
    def __init__(self):
        self.acts = defaultdict(list)
        self.merges = []  # the two ids, and when the second was last emptied before it
        self.emptied_ms = {}  # by an erasure, or a merge into another
        self.banned, self.erased = set(), set()
        self.aliases = {}  # as of the last batch

    def earlier_ids(self, user):
        direct = {old for old, new, _ in self.merges if new == user}
        return direct.union(*map(self.earlier_ids, direct))

    def may_merge(self, old, new):
        return old not in self.banned and new not in self.earlier_ids(old)

    def merge(self, old, new, now_ms):
        """A withdrawal takes back only what the same id had rated."""
        own, since_ms = self.acts.pop(old, []), self.emptied_ms.get(new, 0)
        withdrawn = {act.movie: act for act in sorted(own, key=lambda act: act.time_ms) if act.rating is None}
        standing = [act for act in own if act.movie not in withdrawn or act.time_ms > withdrawn[act.movie].time_ms]
        of_twins = [
            act
            for act in withdrawn.values()
            if all(other.movie != act.movie for other in standing)
            if any(
                self.shown_as(one.movie) == self.shown_as(act.movie) and one.time_ms <= act.time_ms for one in standing
            )
        ]
        self.acts[new] += [_moved(act, old, since_ms) for act in standing + of_twins]
        self.merges.append((old, new, since_ms))
        self.emptied_ms[old] = now_ms

    def load(self, user, act):
        for old, new, since_ms in self.merges:
            if user == old and user not in self.erased:
                user, act = new, replace(act, time_ms=max(act.time_ms, since_ms))
        if user not in self.erased:
            self.acts[user].append(act)

    def undo(self, load):
        for own in self.acts.values():
            own[:] = [act for act in own if act.load != load]

    def erase(self, user, now_ms):
        """Returns the loads that can no longer be undone whole, since their rows are gone and the copies not."""
        gone = {user} | self.earlier_ids(user)
        for one in gone:
            self.acts.pop(one, None)
            self.emptied_ms[one] = now_ms
        self.merges = [merge for merge in self.merges if gone.isdisjoint(merge[:2])]
        self.banned -= gone
        self.erased |= gone
        return {act.load for own in self.acts.values() for act in own if gone & {*act.through}}

    def shown_as(self, movie):
        return self.aliases.get(movie, movie)

    def ratings(self, user, movie):
        """The latest. There are several only if they were all dated anew, to the same moment."""
        acts = [act for act in self.acts[user] if self.shown_as(act.movie) == movie]
        return {act.rating for act in acts if act.time_ms == max(one.time_ms for one in acts)} or {None}


def _moved(act, old, since_ms):
    return replace(act, time_ms=max(act.time_ms, since_ms), through=(*act.through, old))
