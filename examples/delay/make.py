"""Writes this folder's logs. They are synthetic: no network was measured."""

import math
from pathlib import Path

from hopcell.golden.rbf.synthetic import synthetic_series

HOST = "192.0.2.1"


def ping_text(count: int) -> str:
    series = synthetic_series(count).tolist()
    replies = [
        f"64 bytes from {HOST}: icmp_seq={number} ttl=57 time={rtt:.1f} ms"
        for number, rtt in enumerate(series, 1)
        if not math.isnan(rtt)
    ]
    loss = 1 - len(replies) / count
    summary = f"{count} packets transmitted, {len(replies)} received, {loss:.1%} packet loss"
    header = f"PING {HOST} ({HOST}) 56(84) bytes of data."
    return "\n".join([header, *replies, "", f"--- {HOST} ping statistics ---", summary, ""])


def table_text(count: int) -> str:
    rows = [
        f"{minute},{host},{'' if math.isnan(rtt) else rtt}"
        for minute, pair in enumerate(
            zip(*(synthetic_series(count, s) for s in (2, 3)), strict=True)
        )
        for host, rtt in zip(("a.example", "b.example"), pair, strict=True)
    ]
    return "\n".join(["minute,host,rtt_ms", *rows, ""])


if __name__ == "__main__":
    Path(__file__).with_name("ping.txt").write_text(ping_text(3000))
    Path(__file__).with_name("two-hosts.csv").write_text(table_text(300))
