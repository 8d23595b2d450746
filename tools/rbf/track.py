"""What all log readers share: the user's choices, units, and one host's samples in order."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from hopcell.golden.rbf.series import MAX_SAMPLES
from hopcell.golden.spec.errors import InputError, check_known

LOSS = math.nan
# ICMP sequence numbers have 16 bits.
SEQUENCE_RANGE = 1 << 16
# A reply may trail this many later pings. Further back, its number means a wrap or a new run.
MAX_LATENESS = 4096
MAX_LISTED_HOSTS = 8
_PREFIXES = {"": 1e3, "m|milli": 1.0, "u|µ|μ|micro|mikro": 1e-3, "n|nano": 1e-6}
UNIT_MS = {
    prefix + word: factor
    for prefixes, factor in _PREFIXES.items()
    for prefix in prefixes.split("|")
    for word in ("s", "sec", "secs", "second", "seconds", "secondes", "segundos", "sekunden")
}
# The words of ping, its relatives and PowerShell's `Test-Connection` for a ping without a reply.
FAILURE = re.compile(
    "time[d _-]*out(?! is)|unreachable|expired|exceeded|prohibited|refused|too ?big"
    r"|no[ _]?(response|reply|route)"
    r"|(?<!no )\b(lost|loss|fail(ed|ure)?|error|down|offline)\b(?!.*\d)",
    re.I,
)

Unit = Literal["s", "ms", "us", "ns"]
Order = Literal["oldest-first", "newest-first"]
Zero = Literal["loss", "reply"]


@dataclass(frozen=True)
class Choices:
    """What settles an unclear log. `host` picks one of several, and the others are for tables.

    `column` is a name or a number from 1, and `unit` outranks the header's. `order` is that of
    the rows, `zero` is what a time of 0 stands for, and a number from `lost_at` up is a loss.
    """

    host: str | None = None
    column: str | None = None
    unit: Unit | None = None
    order: Order | None = None
    zero: Zero | None = None
    lost_at: float | None = None

    def __post_init__(self) -> None:
        for name, kind in (("unit", Unit), ("order", Order), ("zero", Zero)):
            check_known(name, getattr(self, name) or get_args(kind)[0], get_args(kind))
        if self.lost_at is not None and not self.lost_at > 0:
            raise InputError(f"--lost-at must be above 0, not {self.lost_at:g}")

    def refuse_table_choices(self, source: str) -> None:
        for name in ("column", "unit", "order", "zero", "lost_at"):
            if getattr(self, name):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} applies to tables, and {source} is not one")


class Track:
    """The samples of all runs of ping to one host, which `names` select."""

    def __init__(self, *names: str) -> None:
        self.names = list(dict.fromkeys(filter(None, names)))
        self.samples: list[float] = []
        # How many samples `news` has given, and which of those have changed since.
        self._given = 0
        self._late: list[int] = []
        # Replies whose number was used before, or fell although it did not start again.
        self.misfits = 0
        self.begin_run()

    def begin_run(self, first_number: int | None = None) -> None:
        """Start again at `first_number`, or at whichever number comes next."""
        self._start = len(self.samples)
        self._first_number = first_number
        self._announced = first_number is not None
        self._responder = ""
        # Nearly every ping is the one after the last, which takes this fast path.
        self._next_number = -1

    def has_name(self, host: str) -> bool:
        return host.casefold() in (name.casefold() for name in self.names)

    @property
    def run_length(self) -> int:
        return len(self.samples) - self._start

    def record(self, number: int, rtt: float, responder: str = "") -> None:
        """Take a numbered reply or loss. Skipped numbers are losses, and the first reply counts."""
        self._responder = self._responder or responder
        if number == self._next_number:
            self._next_number += 1
            self.samples.append(rtt)
            return
        if self._first_number is None or (not self.run_length and number < self._first_number):
            self._first_number = number
        ahead = (number - self._first_number - self.run_length) % SEQUENCE_RANGE
        back = SEQUENCE_RANGE - ahead
        if self._restarts(number, ahead, responder):
            self.misfits += number > 1
            self.begin_run()
            self.record(number, rtt, responder)
        elif back > min(MAX_LATENESS, self.run_length):
            self.add_losses(ahead)
            self.samples.append(rtt)
            self._next_number = number + 1
        elif math.isnan(self.samples[-back]):
            self.answer_late(len(self.samples) - back, rtt)
        else:
            self.misfits += responder == self._responder and not math.isnan(rtt)

    def answer_late(self, index: int, rtt: float) -> None:
        self.samples[index] = rtt
        if index < self._given and math.isfinite(rtt):
            self._late.append(index)

    def news(self) -> Iterator[tuple[int, float]]:
        """The index and value of each sample that is new, or has changed, since the last call."""
        indices = [*self._late, *range(self._given, len(self.samples))]
        self._given, self._late = len(self.samples), []
        return ((index, self.samples[index]) for index in indices)

    def _restarts(self, number: int, ahead: int, responder: str) -> bool:
        """Whether a number that went back belongs to a new run whose header is missing."""
        back = SEQUENCE_RANGE - ahead
        if back > MAX_LATENESS:
            went_back = ahead > number and ahead > MAX_LATENESS
            return went_back and not self._announced
        if back > self.run_length:
            return self.run_length > 0
        is_repeat = responder == self._responder != "" and not math.isnan(self.samples[-back])
        # Some pings do not mark duplicates, but those follow their original closely.
        return is_repeat and (back > 8 or (number <= 1 and not self._announced))

    def add_losses(self, count: int) -> None:
        if len(self.samples) + count > MAX_SAMPLES:
            raise InputError(f"the log has more than the limit of {MAX_SAMPLES:,} samples")
        self.samples += [LOSS] * max(count, 0)

    def settle(self, sent: int, received: int) -> None:
        """Add the losses at the end of a run that only its summary shows."""
        shown = sum(map(math.isnan, self.samples[self._start :]))
        self.add_losses(min(sent - self.run_length, sent - received - shown))


def choose_track(tracks: Sequence[Track], host: str | None, source: str) -> Track:
    """The only track, or the only one that has the name `host`."""
    chosen = [track for track in tracks if host is None or track.has_name(host)]
    if len(chosen) == 1:
        return chosen[0]
    names = [track.names[0] for track in chosen or tracks if track.names]
    listed = ", ".join(names[:MAX_LISTED_HOSTS]) + ", ..." * (len(names) > MAX_LISTED_HOSTS)
    if chosen:
        raise InputError(f"{source} has {len(chosen)} hosts; choose one with --host: {listed}")
    raise InputError(f"{source} has no host {host!r}; it has {listed or 'no host names'}")
