"""Golden vectors for the live core."""

import numpy as np

from hopcell.golden.beats import Exchange
from hopcell.golden.cnn.live.model import LiveModel
from hopcell.golden.packing import pack
from hopcell.golden.registers import reads, writes
from hopcell.golden.spec.cnn.live import OVERFLOW, STREAM, WORD, LiveParameters

# Rounds come in cycles. In each, one has the greatest inputs, and the next starts afresh.
CYCLE, EXTREME = 5, 2


def live_vectors(parameters: LiveParameters, rounds: int, seed: int) -> list[Exchange]:
    """Rounds of new inputs, a pass or two with their readings streamed, and the same read back."""
    random, model = np.random.default_rng(seed), LiveModel(parameters)
    registers, usual = parameters.registers, dict(model.inputs)
    exchanges = [writes(registers, {"control": STREAM})]
    for number in range(rounds):
        inputs = {name: int(random.integers(WORD.min_code, WORD.max_code)) >> 3 for name in usual}
        if number % CYCLE == EXTREME:
            inputs = dict.fromkeys(usual, random.choice([WORD.min_code, WORD.max_code]).item())
        elif number % CYCLE != EXTREME + 1:
            del inputs["initial"]
        if number and inputs:
            exchanges.append(writes(registers, inputs))
            for name, code in inputs.items():
                model.write(name, code)
        exchanges.append(_passes(model, 1 + number % 2))
        state = {"status": OVERFLOW * model.overflowed, "passes": model.passes}
        exchanges.append(reads(registers, state | model.codes))
    return exchanges


def _passes(model: LiveModel, count: int) -> Exchange:
    beats = []
    for _ in range(count):
        model.advance()
        codes = enumerate(model.codes.values(), 1)
        beats += [(code, model.overflowed, place == len(model.codes)) for place, code in codes]
    data, user, last = np.array(beats).T
    stream = {"data": pack(data, WORD.width), "user": pack(user, 1), "last": pack(last, 1)}
    order = writes(model.parameters.registers, {"advance": count})
    return Exchange(order.send, {f"m_axis_t{k}": v for k, v in stream.items()} | {**order.expect})
