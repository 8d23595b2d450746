"""The output of ping and fping, line by line.

Lines are known by their shape and not their words, so the language does not matter, nor does a
Windows code page that was decoded wrongly.
"""

import re
from functools import lru_cache

from hopcell.tools.rbf.track import LOSS, Track

# Longer lines are only fping's lists, and are kept away from the other patterns.
MAX_LINE = 400

_NUMBER = r"\d+(?:[.,]\d+)?"
_STAMP = re.compile(
    r"^(?:\[[^\]]*\]|\d{9,}(?:\.\d+)?|.{0,40}?(?<![\da-f:.])\d?\d:\d\d:\d\d(?![\da-f]|:\w)\S*"
    r"(?: [AP]M)?(?: (?!PING)[A-Z]{3,4}(?: \d{4})?\b)?(?: \d{4}(?= *[:|-]))?)[\s:|,>-]*"
)
_STAMP_AFTER_SENTENCE = re.compile(r"(?:(?<=\D{6}\.)|(?<=。)) \W*[\d./ T-]*\d:\d\d:\d\d.{0,16}$")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ADDRESS = re.compile(
    r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?!\d)"
    r"|(?<![\da-f:])(?:(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f:]*::(?:[\da-f:]*[\da-f])?)",
    re.I,
)
_SEQUENCE = re.compile(r"eq(?:(?<=icmp_[sr]eq)|(?<=\bseq))[= ](\d{1,12})")
# The unit is a short word that is not the key of the next value, as in "bytes=32 time=5ms".
_TIME = re.compile(
    rf"[=<](?<!ttl=)(?<!lim=)(?<![sr]eq=)\s?({_NUMBER})\s?([^\s\d=<.,:()]{{1,5}})(?![^\s.,:(])(?!\s*[=<])",
    re.I,
)
_UNIT_MS = {"s": 1e3, "sec": 1e3, "us": 1e-3, "usec": 1e-3, "µs": 1e-3}
_UNIX_HEADER = re.compile(r"\bPING ([^\s(:]*(?::[^\s(]+)*) ?[(:].*\d+(?:\(\d+\))? \D", re.I)
_BSD6_HEADER = re.compile(r"\bPING6?\(\d+=.*--> (\S+)")
_UNIX_SUMMARY = re.compile(r"\D*(\d+)(?: [^\d,，]+)?[,，]\D+(\d+)[ ,].*\d ?%")  # noqa: RUF001
_WINDOWS_SUMMARY = re.compile(r"[^=]*= (\d+)[^\w=][^=]*= (\d+)[^\w=][^=]*= \d+ *(?:\(.*)?,?$")
_FPING = re.compile(
    r"(\S+)(?: \((\S+)\))? +: (?:\[(\d{1,12})\], |xmt/rcv/%\w+ = (\d+)/(\d+)/|([-\d. ]+)$)"
)
# From 100 ms on, fping prints no decimals.
_FPING_LIST = re.compile(r"( *(-|\d+\.\d+|\d{3,})(?= |$))+")
_FPING_TIME = re.compile(rf"bytes, ({_NUMBER}) ms")
_FPING_ONCE = re.compile(rf"(\S+) is (?:alive \(({_NUMBER}) ms\)|unreachable$)")


class PingReader:
    """Gathers a `Track` for each host from the lines it is fed."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        # Whether there are replies whose time the log does not show, as with `ping -q`.
        self.has_hidden_replies = False
        self._by_name: dict[str, Track] = {}
        self._current: Track | None = None
        self._has_header = False
        self._in_windows_run = False
        # Windows losses that are only known as such once a reply follows.
        self._sentences = 0
        # Pings that failed to leave, and have no number until the next reply.
        self._unsent = 0

    @property
    def has_samples(self) -> bool:
        return any(track.samples for track in self.tracks)

    def feed(self, line: str) -> Track | None:
        """Read a line. Returns the track that it is about, if any."""
        # Czech is the one translation seen to rename the sequence number.
        line = _COLOUR.sub("", line).strip().replace("pořadí=", "icmp_seq=")
        if line.startswith("#") or "DUP" in line:
            return None
        if len(line) <= MAX_LINE and (sequence := _SEQUENCE.search(line)):
            return self._numbered(line, sequence)
        line = _STAMP.sub("", _STAMP_AFTER_SENTENCE.sub("", line), count=1)
        if track := self._fping(line):
            return track
        if not line or len(line) > MAX_LINE or self._header(line):
            return None
        return self._unnumbered(line) or self._summary(line) or self._sentence(line)

    def finish(self) -> None:
        """Count the failed sends at the end of a run that has no summary."""
        if self._current:
            self._current.add_losses(self._unsent)
        self._unsent = 0

    def _named(self, name: str, *aliases: str) -> Track:
        if name not in self._by_name:
            self.tracks.append(Track(name))
            self._by_name[name] = self.tracks[-1]
        track = self._by_name[name]
        for alias in set(aliases) - {"", *track.names}:
            track.names.append(alias)
            self._by_name.setdefault(alias, track)
        return track

    def _track_for(self, responder: str) -> Track:
        """Under a header, an unknown responder answers for its host, as to a broadcast."""
        current = self._current
        if current and (not responder or responder in current.names):
            return current
        if current and responder not in self._by_name and (self._has_header or not current.names):
            current.names = current.names or [responder]
            self._by_name[responder] = current
        self._current = self._named(responder)
        return self._current

    def _numbered(self, line: str, sequence: re.Match[str]) -> Track | None:
        rtt = _time(line, sequence.end())
        if rtt is LOSS and "ttl=" in line.lower():
            self.has_hidden_replies = True
            return None
        responder = (
            "" if rtt is LOSS else _address(line[line.find("]", 0, 30) + 1 : sequence.start()])
        )
        track = self._track_for(responder)
        track.record(int(sequence[1]), rtt, responder)
        self._unsent = 0
        return track

    def _unnumbered(self, line: str) -> Track | None:
        if (rtt := _time(line)) is LOSS or not (responder := _address(line)):
            return None
        track = self._track_for(responder)
        track.add_losses(self._sentences)
        track.samples.append(rtt)
        self._in_windows_run, self._sentences = True, 0
        return track

    def _header(self, line: str) -> bool:
        address, first_number = _address(line), None
        is_windows = line.endswith((":", "：", " of"))  # noqa: RUF001
        if not is_windows and (unix := _BSD6_HEADER.search(line) or _UNIX_HEADER.search(line)):
            name = unix[1] or address
            # iputils counts from 1, and the BSDs and BusyBox from 0.
            first_number = int(bool(re.search(r"\d\(\d+\) |\) \d+ ", line)))
        elif is_windows and address and re.search(r"(?:^|[ (])\d+ ?[^\d.]", _ADDRESS.sub("", line)):
            named = re.search(r"([\w.-]+) \[", line, re.ASCII)
            name = named[1] if named else address
        else:
            return False
        self.finish()
        self._current = self._named(name, address)
        self._current.begin_run(first_number)
        self._has_header, self._in_windows_run, self._sentences = True, is_windows, 0
        return True

    def _summary(self, line: str) -> Track | None:
        unix = _UNIX_SUMMARY.match(line)
        if not (counts := _WINDOWS_SUMMARY.match(line) or unix) or not self._current:
            return None
        self._settle(self._current, int(counts[1]), int(counts[2]))
        if counts is unix:
            self._current.begin_run()
        self._in_windows_run, self._sentences, self._unsent = False, 0, 0
        return self._current

    def _settle(self, track: Track, sent: int, received: int) -> None:
        if received and not track.run_length:
            self.has_hidden_replies = True
        else:
            track.settle(sent, received)

    def _sentence(self, line: str) -> Track | None:
        """Windows reports every kind of loss in a sentence, and says nothing else in a run."""
        if title := re.match(r"--- (\S+) ", line):
            self._current = self._by_name.get(title[1], self._current)
        elif re.search(r"\b(sendmsg|sendto): ", line):
            self._unsent += 1
        elif _is_sentence(line):
            if self._in_windows_run and self._current:
                self._current.add_losses(1)
                return self._current
            self._sentences += 1
        return None

    def _fping(self, line: str) -> Track | None:
        if once := _FPING_ONCE.match(line):
            track = self._named(once[1])
            track.samples.append(_decimal(once[2]) if once[2] else LOSS)
            return track
        if not (found := _FPING.match(line)):
            return None
        host, address, number, sent, received, listed = found.groups("")
        # "Samples : 500" is a line above a table.
        if listed and (not _FPING_LIST.fullmatch(listed) or (listed.isdigit() and host.isalpha())):
            return None
        track = self._named(host, address)
        if number:
            time = _FPING_TIME.search(line)
            # Old versions print no time-outs, so only the loss figure shows a late start.
            if not track.run_length and int(number) < 100 and " 0% loss" not in line:
                track.begin_run(0)
            track.record(int(number), _decimal(time[1]) if time else LOSS, host)
            return track
        if sent:
            self._settle(track, int(sent), int(received))
        else:  # The list of `fping -C` repeats the run's own lines, if those were kept.
            cells = listed.split()[track.run_length :]
            track.samples += [LOSS if cell == "-" else float(cell) for cell in cells]
        track.begin_run()
        return track


def _time(line: str, start: int = 0) -> float:
    """The round-trip time in a reply. Windows' `<1ms` reads as 1."""
    times = _TIME.findall(line, start)
    if not times:
        return LOSS
    number, unit = times[-1]
    return _decimal(number) * _UNIT_MS.get(unit, 1)


def _decimal(number: str) -> float:
    return float(number.replace(",", "."))


@lru_cache(maxsize=256)
def _address(text: str) -> str:
    """The first address that is not merely the start of a host's name."""
    for found in _ADDRESS.finditer(text):
        if not re.match(r"[.-]\w", text[found.end() :]):
            return found[0]
    return ""


def _is_sentence(line: str) -> bool:
    """Not a heading, a statistic, a prompt, a date or `Control-C`."""
    if re.search(r"[=%>]|\. \.", line) or not re.search(r"[^\x00-@]{2}", line):
        return False
    return line[-1] in ".!" or (not line[-2:].isascii() and line[-1] not in ":：")  # noqa: RUF001
