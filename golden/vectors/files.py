"""Vectors as files: `vectors.json`, and one `$readmemh` file per port."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from hopcell.golden.beats import Beats, Exchange, from_integers, to_integers
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.ports import Port

VECTORS_FORMAT = "hopcell-vectors"
VECTORS_VERSION = 1
INDEX = "vectors.json"


def vector_texts(
    origin: Mapping[str, object], ports: Sequence[Port], exchanges: Sequence[Exchange]
) -> dict[str, str]:
    """The text of each file, by name. `origin` goes into the index to say what made them."""
    steps = [{**exchange.send, **exchange.expect} for exchange in exchanges]
    texts, listed = {}, {}
    for port in ports:
        values = [v for step in steps if port.name in step for v in to_integers(step[port.name])]
        if values:
            if max(values) >> port.width:
                raise ValueError(f"a vector is wider than {port.name}")
            digits = -(-port.width // 4)
            texts[f"{port.name}.hex"] = "".join(f"{value:0{digits}x}\n" for value in values)
            listed[port.name] = {
                "direction": port.direction,
                "width": port.width,
                "beats": len(values),
            }
    index = {
        "format": VECTORS_FORMAT,
        "version": VECTORS_VERSION,
        **origin,
        "ports": listed,
        "exchanges": [{name: len(beats) for name, beats in step.items()} for step in steps],
    }
    return {INDEX: json.dumps(index, indent=1) + "\n", **texts}


def read_vectors(folder: Path) -> list[Exchange]:
    """The exchanges stored in `folder`."""
    index = json.loads((folder / INDEX).read_bytes())
    ports = index["ports"]
    unread = {name: _read_hex(folder / f"{name}.hex", port) for name, port in ports.items()}
    exchanges = []
    for step in index["exchanges"]:
        sides: dict[str, dict[str, Beats]] = {"input": {}, "output": {}}
        for name, count in step.items():
            if count:
                sides[ports[name]["direction"]][name] = unread[name][:count]
                unread[name] = unread[name][count:]
        exchanges.append(Exchange(sides["input"], sides["output"]))
    return exchanges


def _read_hex(path: Path, port: Mapping[str, int]) -> Beats:
    try:
        values = [int(word, 16) for word in path.read_text(encoding="utf-8-sig").split()]
    except ValueError:
        raise InputError(f"{path} holds something other than hexadecimal numbers") from None
    if len(values) != port["beats"] or any(value >> port["width"] for value in values):
        raise InputError(f"{path} must hold {port['beats']} values of {port['width']} bits")
    return from_integers(values, port["width"])
