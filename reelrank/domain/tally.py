"""The account of a run's input: read = accepted + duplicates + rejected."""

from collections import Counter

import msgspec

from reelrank.domain.wording import counted


class Tally(msgspec.Struct, frozen=True):
    accepted: int = 0
    duplicates: int = 0
    rejected_by_reason: dict[str, int] = {}

    @property
    def rejected(self) -> int:
        return sum(self.rejected_by_reason.values())

    @property
    def read(self) -> int:
        return self.accepted + self.duplicates + self.rejected

    def __add__(self, other: "Tally") -> "Tally":
        reasons = Counter(self.rejected_by_reason) + Counter(other.rejected_by_reason)
        return Tally(self.accepted + other.accepted, self.duplicates + other.duplicates, dict(reasons))

    def __sub__(self, earlier: "Tally") -> "Tally":
        reasons = Counter(self.rejected_by_reason) - Counter(earlier.rejected_by_reason)
        return Tally(self.accepted - earlier.accepted, self.duplicates - earlier.duplicates, dict(reasons))

    def __str__(self) -> str:
        duplicates = counted(self.duplicates, "duplicate")
        return f"{self.read:,} read, {self.accepted:,} accepted, {duplicates}, {self.rejected:,} rejected"

    def summary(self) -> dict[str, int]:
        return {"read": self.read, "accepted": self.accepted, "duplicates": self.duplicates, "rejected": self.rejected}
