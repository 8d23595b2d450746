"""The VOQ scheduler's Verilog and its proofs."""

import numpy as np
import pytest

from hopcell import run_traffic
from hopcell.gateware.scheduler import voq
from hopcell.gateware.scheduler.voq_claims import BoundedWait, LegalSchedules
from hopcell.golden.scheduler.arrivals import pattern_rates
from hopcell.golden.scheduler.voq_beats import pack_requests, unpack_schedules
from hopcell.golden.scheduler.voq_cases import schedules
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.prove import refute
from hopcell.tools.flow.simulate import simulate
from hopcell.tools.scheduler.voq_core import CORE

QUICK_GUARD = VoqParameters(5, 3, grace=3, patience=2)


@pytest.mark.parametrize(
    "parameters",
    [
        QUICK_GUARD,
        VoqParameters(2, 6, rounds=4, length_bits=13, bonus=3, grace=1, patience=5),
        VoqParameters(3, 3, length_bits=3, bonus=1),
        VoqParameters(5, 4, "islip"),
        VoqParameters(2, 2, "islip"),
    ],
)
def test_gateware_matches_the_model(parameters):
    # Past the first slot in which no credits are handed out.
    count = 280 if parameters is QUICK_GUARD else 100
    verdict = simulate(parameters, "icarus", count=count)
    assert (verdict.vectors, verdict.messages) == (count, [])


@pytest.mark.parametrize("parameters", [QUICK_GUARD, VoqParameters(2, 2, "islip")])
def test_latency_and_rate_are_as_stated(parameters):
    facts, (exchange,) = CORE.facts(parameters), CORE.vectors(parameters, 10, 1)
    with open_device(parameters, "icarus") as device:
        device.exchange(exchange.send, {"m_axis_tdata": 10})
    asked, answered = device.times["s_axis_t"], device.times["m_axis_t"]
    assert set(answered - asked) == {facts.latency}
    assert set(np.diff(asked)) == {facts.rate["clocks_per_decision"]}


def test_gateware_limits_debts_and_idle_credits_as_the_model_does():
    parameters = VoqParameters(2, 2, grace=1000)
    # Input 1 is busy while the output is idle, then while input 0 runs into debt. Then it spends.
    lengths = np.zeros((320, 2, 2), np.int64)
    lengths[:, 1, 0] = lengths[60:, 0, 0] = 500
    busy, none = np.where(np.arange(320) < 110, 0b10, 0), np.zeros(320, np.int64)
    with open_device(parameters, "icarus") as device:
        requests = pack_requests(parameters, lengths, busy, none)
        answers = device.exchange({"s_axis_tdata": requests}, {"m_axis_tdata": 320})
    matches = unpack_schedules(parameters, answers["m_axis_tdata"])
    assert np.array_equal(matches, schedules(parameters, lengths, busy, none))


def test_sixteen_ports_under_overload_and_bursts_serve_each_flow_as_the_model_does():
    rates = pattern_rates("log-diagonal", 16)
    rates[:6, 0] += 1
    job = {"voq": True, "matrix": rates, "load": 0.95, "burst": 4, "slots": 100}
    modelled, simulated = (run_traffic(**job, backend=b).flows for b in ("golden", "icarus"))
    assert np.array_equal(simulated.mean_delay, modelled.mean_delay, equal_nan=True)
    assert (simulated.delivered == modelled.delivered).all()


def test_prove_names_each_property(hopcell):
    result = hopcell("prove", "scheduler", "--voq", "--ports", 2, "--json").json
    assert result["proved"] == ["legal_schedules", "handshake", "starvation_bound_at_2x2_grace_1"]
    assert result["failed"] == []


def test_too_tight_a_bound_is_refuted():
    parameters = VoqParameters(2, 2, grace=1, patience=3)
    assert "broken" in refute(BoundedWait(parameters, busy_slots=1, slots=8))


def test_an_arbiter_that_grants_everyone_is_refuted(monkeypatch):
    monkeypatch.setattr("hopcell.gateware.scheduler.matching.round_robin", lambda m, bits, *_: bits)
    assert "broken" in refute(LegalSchedules(voq.VoqScheduler(VoqParameters(2, 2))))


def test_only_the_model_goes_beyond_32_ports(hopcell):
    outcome = hopcell("generate", "scheduler", "--voq", "--ports", 33, "--name", "s", "--out", ".")
    assert outcome.refused("from 2 to 32")
