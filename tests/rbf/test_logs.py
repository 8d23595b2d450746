import json
import math

import pytest

from hopcell.golden.spec.errors import InputError
from hopcell.tools.rbf.logs import parse_log


def samples(text, **options):
    series = parse_log(text, "log", **options).round(9).tolist()
    return [None if math.isnan(rtt) else rtt for rtt in series]


def atlas(timestamp, *packets, probe=7):
    result = {"type": "ping", "prb_id": probe, "dst_name": "a.example", "dst_addr": "192.0.2.1"}
    return result | {"timestamp": timestamp, "result": packets}


RESULTS = [
    atlas(20, {"rtt": 7}, {"rtt": 50, "dup": 1}, {"late": 1}, {"rtt": 9.25}),
    atlas(10, {"rtt": 12.5}, {"x": "*"}),
]


@pytest.mark.parametrize(
    "text",
    [
        "12.5\n-1\n7\n9.25\n",
        "12,5\ntimeout\n7\n9,25\n",
        "12.5\n\n-1\n7\n9.25\n\n",
        "RTT\n12.5 ms\nRequest timed out.\n7 ms\n9.25ms\n",
        'rtt\n12.5\n""\n7\n9.25\n',
        "time;rtt;mark\n3/5/2024 9:15;12.5;0\n3/5/2024 9:19;-3;0\n9:23;7;1\n9:27;9.25;0",
        "1700000000.1\t1\t12.5\n1700000000.3\t3\t7\n1700000000.4\t4\t9.25\n",
        "PING 192.0.2.1: 4 samples\nrtt\n12.5\n-\n7\n9.25\n",
        "t,rtt\n-,s\n1,0.0125\n2,\n3,0.007\n4,0.00925\nTotal,0.02875\n",
        "Ping,Time (ms)\n1,12.5\n2,\n3,7\n4,9.25\n",
        "1 12.5\n2 NaN\n3 7\n4 9.25\n",
        "icmp_seq,ttl,time\n1,57,12.5\n3,57,7\n3,57,80\n4,58,9.25\n",
        "Office link\n\nDate,Latency (s)\n3 May,0.0125\n4 May,\n5 May,0.007\n6 May,0.00925\n",
        "t,host,rtt_us\n0,a,12500\n5,,\n10,a,7000\n15,a,9250\n",
        "Status,ResponseTime\nSuccess,12.5\nTimedOut,0\nSuccess,7\nSuccess,9.25\n",
        "3 May 09:15:02,12.5\n3 May 09:15:03,\n3 May 09:15:04,7\n3 May 09:15:05,9.25",
        "Success,RTT\nTrue,12.5\nFalse,0\nTrue,7\nTrue,9.25\n",
        "lost,rtt\n0,12.5\n1,0\n0,7\n0,9.25\n",
        "1700000001,9.25\n1700000000.5,7\n1700000000.25,\n1700000000.125,12.5\n",
        "t,rtt\n2024-05-03T09:15,9.25\n2024-05-03T08:15,7\n2024-05-02,\n2024-04-30,12.5\n",
        "day;at;rtt\n1.5.2024;0:10;9,25\n30.4.2024;10:00;7\n30.4.2024;9:00;\n2.4.2024;9:00;12,5\n",
        "day,rtt\n12/31/2024,12.5\n1/1/2025,\n1/1/2025,7\n1/1/2025,9.25\n",
        "day,rtt\n31.01.24,12.5\n01.02.24,\n01.02.24,7\n01.02.24,9.25\n",
        "Samples : 400\nrtt\n12.5\n-\n7\n9.25\n",
        "[12.5, null, 7, 9.25]",
        '{"samples": 4, "rtt_ms": [12.5, null, 7, 9.25]}',
        json.dumps(RESULTS, indent=1),
        "\n".join(map(json.dumps, RESULTS)),
        json.dumps(RESULTS * 2),
    ],
)
def test_every_form_gives_the_same_samples(text):
    assert samples(text) == [12.5, None, 7, 9.25]


def test_a_leading_loss_is_not_a_header():
    assert samples("timeout\n5\n6\n") == [None, 5, 6]
    assert samples("<1\n5\n6\n") == [1, 5, 6]


def test_a_constant_column_beside_a_counter():
    assert samples("".join(f"{n},20\n" for n in range(30))) == [20] * 30


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("rtt_min,rtt_max\n1,2\n3,4\n", "--column: rtt_min, rtt_max", {"column": "RTT max"}),
        ("9.5,2\n3,4\n8,-1\n", r"--column: 1 \(starts 9.5\), 2", {"column": "2"}),
        ("20,2\n20,4\n20,1\n", "decimal commas", {"column": "2"}),
        ("host,rtt\na,1\nb,2\na,3\nb,4\n", "--host: a, b", {"host": "B"}),
        ("192.0.2.1,1\n192.0.2.2,2\n192.0.2.2,4\n", "2 hosts", {"host": "192.0.2.2"}),
        ("2000000\n4000000\n", "line 2.*--unit", {"unit": "ns"}),
        (
            json.dumps([atlas(1, {"rtt": 1}), atlas(1, {"rtt": 2}, {"rtt": 4}, probe=8)]),
            "--host: 7@a.example, 8@a.example",
            {"host": "8"},
        ),
    ],
)
def test_an_ambiguous_log_says_how_to_choose(text, message, options):
    with pytest.raises(InputError, match=message):
        samples(text)
    assert samples(text, **options)[:2] == [2, 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("rtt\n1\n2\nfast\n3\n", "line 4, column rtt: 'fast'"),
        ("date,seq\nMay,1\nJune,2\n", "no column that looks like"),
        ("rtt\n1\ninf\n", "line 3"),
        ("Dear all,\nthe link is slow.\n", "log"),
        ("ping: a.example: Name or service not known\n", "no replies from ping"),
        ('[{"type": "traceroute", "result": [{"hop": 1}]}]', "traceroute"),
        ('[{"prb_id": 1, "result": [{"rtt": "x"}]}]', "Expected `float"),
        ('{"nodes": []}', "neither"),
        ('[{"prb_id": 1', "truncated"),
    ],
)
def test_bad_logs_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        samples(text)
