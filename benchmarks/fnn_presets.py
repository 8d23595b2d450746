"""Trains the shipped access models again, and quantises the `fnn` core's preset from one.

python benchmarks/fnn_presets.py && hopcell vectors --only fnn
"""

from hopcell.golden.fnn.quantisation import quantise_model
from hopcell.golden.fnn.training import train
from hopcell.tools.documents import json_text, plain
from hopcell.tools.fnn.storage import MODELS, VERSION, shipped_model, write_model

for start in "dragonfly", "random":
    training = train(start=start)
    write_model(training.model, MODELS / f"fnn_{start}.json")
    print(f"{start} start: held-out mean squared error {training.mse:.6f}")
header = {"format": "hopcell-fnn-parameters", "version": VERSION}
(MODELS / "fnn_small.json").write_text(json_text(header | plain(quantise_model(shipped_model()))))
