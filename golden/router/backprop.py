"""The paper's back-propagation network: min-max scaling, one sigmoid layer, a linear output."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hopcell.golden.router.arcs import Indices, Reals
from hopcell.golden.router.rule import kernel


class Layers(NamedTuple):
    hidden: Reals  # [input, unit]
    hidden_thresholds: Reals
    output: Reals
    output_threshold: Reals  # One item.


@dataclass(frozen=True)
class Scale:
    """Maps the range of each column of some samples onto −1 to 1."""

    middle: Reals
    half_range: Reals

    @classmethod
    def of(cls, samples: Reals) -> "Scale":
        low, high = samples.min(axis=0), samples.max(axis=0)
        return cls((low + high) / 2, np.where(high > low, (high - low) / 2, 1.0))

    def apply(self, samples: Reals) -> Reals:
        return (samples - self.middle) / self.half_range


@dataclass(frozen=True)
class Network:
    """A trained network, in the units of its samples."""

    layers: Layers
    input_scale: Scale
    output_scale: Scale

    def predict(self, inputs: Reals) -> Reals:
        scaled = forward(self.layers, self.input_scale.apply(inputs))
        return scaled * self.output_scale.half_range + self.output_scale.middle


def random_layers(inputs: int, units: int, rng: np.random.Generator) -> Layers:
    return Layers(*(rng.uniform(-0.5, 0.5, shape) for shape in ((inputs, units), units, units, 1)))


def forward(layers: Layers, inputs: Reals) -> Reals:
    """The output for each row of scaled `inputs`."""
    # The logistic function, in a form that cannot overflow.
    activation = 0.5 + 0.5 * np.tanh(0.5 * (inputs @ layers.hidden + layers.hidden_thresholds))
    return np.asarray(activation @ layers.output + layers.output_threshold)


@kernel
def descend(
    layers: Layers,
    inputs: Reals,
    targets: Reals,
    order: Indices,
    weight_rate: float,
    threshold_rate: float,
    activation: Reals,
) -> None:
    """Step down the gradient of half the squared error, one sample of `order` at a time."""
    hidden, output = layers.hidden, layers.output
    for sample in order:
        error = targets[sample] - layers.output_threshold[0]
        for unit in range(len(output)):
            total = layers.hidden_thresholds[unit]
            for column in range(len(hidden)):
                total += inputs[sample, column] * hidden[column, unit]
            activation[unit] = 1 / (1 + np.exp(-total))
            error -= activation[unit] * output[unit]
        layers.output_threshold[0] += threshold_rate * error
        for unit in range(len(output)):
            delta = activation[unit] * (1 - activation[unit]) * output[unit] * error
            output[unit] += weight_rate * activation[unit] * error
            layers.hidden_thresholds[unit] += threshold_rate * delta
            for column in range(len(hidden)):
                hidden[column, unit] += weight_rate * inputs[sample, column] * delta


def train(
    inputs: Reals,
    targets: Reals,
    rng: np.random.Generator,
    *,
    units: int = 8,
    steps: int = 20_000,
    weight_rate: float = 0.1,
    threshold_rate: float = 0.05,
) -> Network:
    """Fit `targets[sample]` from `inputs[sample, column]`, on samples drawn at random."""
    network = Network(
        random_layers(inputs.shape[1], units, rng), Scale.of(inputs), Scale.of(targets)
    )
    descend(
        network.layers,
        np.ascontiguousarray(network.input_scale.apply(inputs)),
        network.output_scale.apply(targets),
        rng.integers(len(targets), size=steps),
        weight_rate,
        threshold_rate,
        np.empty(units),
    )
    return network
