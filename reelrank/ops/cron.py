"""The times that a cron expression stands for."""

from datetime import datetime, tzinfo

from cronsim import CronSim, CronSimError
from dateutil.tz import tzlocal

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms

_FIELDS = ("minute", "hour", "day of month", "month", "day of week")


class Cron:
    """Read as Debian's cron reads it, by default in the machine's time zone."""

    def __init__(self, expression: str, zone: tzinfo | None = None) -> None:
        self._expression = expression
        self._zone = zone or tzlocal()
        if len(expression.split()) != len(_FIELDS):
            raise self._refusal("Wrong number of fields")
        self.next_after(now_ms())

    def next_after(self, time_ms: int) -> int:
        try:
            for moment in CronSim(self._expression, datetime.fromtimestamp(time_ms // 1000, self._zone)):
                # In the hour that is repeated when clocks go back, the first match can lie in the past.
                if (next_ms := int(moment.timestamp()) * 1000) > time_ms:
                    return next_ms
        except CronSimError as error:
            raise self._refusal(str(error)) from None
        raise self._refusal("That time never comes")

    def _refusal(self, problem: str) -> ReelrankError:
        return ReelrankError(
            f"Bad setting schedule {self._expression!r}: {problem.lower()}. "
            f"Give {', '.join(_FIELDS)}, such as '0 22 * * *' for 22:00 daily."
        )


def local_time(time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms // 1000, tzlocal()):%Y-%m-%d %H:%M:%S %Z}"
