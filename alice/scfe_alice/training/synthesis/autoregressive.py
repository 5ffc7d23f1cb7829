"""The default synthesizer: each column is drawn by a small classifier, given the columns before it.

This is sequential synthesis as in synthpop (Nowok, Raab and Dibben, 2016), with a network over quantile
bins in place of a tree, so that no real row donates its values. Held-out rows stop each network before
it learns rows by heart. That is a safeguard, not differential privacy.
"""

import math

import numpy as np
import torch
from torch import Tensor

from scfe_alice.training.synthesis.bin_classifier import BATCH_ROWS, BinClassifier, train
from scfe_alice.training.synthesis.bins import Bins
from scfe_alice.training.synthesis.synthesizer_settings import Fitting
from scfe_core.tables.column_encoding import Column, Schema
from scfe_core.torch_setup import one_thread, torch_device
from scfe_core.type_aliases import Floats, Ints, Tick

_MOST_ROWS = 50_000
_MOST_INPUTS = 200
_MOST_RAMPS = 12
_STEPS_IN_ALL = 24_000
_STEPS = (200, 1200)
"""The fewest and the most for one column."""
_LAST_COLUMN_STEPS = 2400
_CALIBRATION_ROUNDS = 15
_SCREENING_ROWS = 5000


def sample_chain(schema: Schema, values: Floats, rows: int, fitting: Fitting, tick: Tick) -> Floats:
    epochs, device, rng = fitting
    where = torch_device(device)
    values = values[rng.permutation(len(values))]
    training = values[:_MOST_ROWS]
    steps = _steps(len(schema.columns), len(training), epochs)
    ramps = min(_MOST_INPUTS // len(schema.columns) - 1, _MOST_RAMPS, len(training) // 400)
    real_inputs: list[Tensor] = []
    new_inputs: list[Tensor] = []
    synthetic = np.empty((rows, len(schema.columns)))
    with one_thread():
        for at, column in enumerate(schema.columns):

            def column_tick(fraction: float, at: int = at) -> None:
                tick((sum(steps[:at]) + fraction * steps[at]) / sum(steps))

            column_tick(0.0)
            bins = Bins(column, values[:, at])
            own = _features(column, training[:, at], training[:, at], ramps)
            logits = np.zeros((rows, len(bins.shares)))
            if real_inputs and len(bins.shares) > 1:
                chosen = _most_related(real_inputs, own)
                inputs = torch.stack([real_inputs[index] for index in chosen], dim=1).to(where)
                classes = torch.from_numpy(bins.classify(training[:, at])).to(where)
                classifier = BinClassifier(inputs, classes, bins, rng)
                train(classifier, inputs, classes, steps[at], rng, column_tick)
                with torch.no_grad():
                    inputs = torch.stack([new_inputs[index] for index in chosen], dim=1).to(where)
                    logits = classifier(inputs).double().cpu().numpy()
            synthetic[:, at] = bins.draw(_draw_classes(logits, bins.shares, rng), rng)
            real_inputs.extend(own)
            new_inputs.extend(_features(column, synthetic[:, at], training[:, at], ramps))
    return synthetic


def _steps(columns: int, rows: int, epochs: int | None) -> list[int]:
    """The last column is the outcome, which matters most."""
    batches = math.ceil(rows / BATCH_ROWS)
    if epochs:
        return [epochs * batches] * columns
    enough = _STEPS[0] + 30 * batches
    usual = min(max(_STEPS_IN_ALL // columns, _STEPS[0]), _STEPS[1], enough)
    return [usual] * (columns - 1) + [min(_LAST_COLUMN_STEPS, enough)]


def _features(column: Column, values: Floats, real: Floats, ramps: int) -> Tensor:
    """Centred inputs, one in each row. Ramps between quantiles let a net follow detail such as a map."""
    encoded, reference = column.encode(values), column.encode(real)
    if column.kind != "category" and ramps > 1:
        edges = np.unique(np.quantile(reference[:, 0], np.linspace(0, 1, ramps + 1)))
        encoded, reference = (
            np.hstack([part, 2 * np.clip((part[:, :1] - edges[:-1]) / np.diff(edges), 0, 1)])
            for part in (encoded, reference)
        )
    return torch.from_numpy(np.ascontiguousarray((encoded - reference.mean(axis=0)).T, dtype=np.float32))


def _most_related(inputs: list[Tensor], own: Tensor) -> list[int]:
    """The inputs that correlate most with a column, when there are too many for the time or the rows."""
    most = min(_MOST_INPUTS, max(own.shape[1] // 8, 4))
    if len(inputs) <= most:
        return list(range(len(inputs)))
    earlier = torch.stack([row[:_SCREENING_ROWS] for row in inputs])
    earlier, own = (torch.nn.functional.normalize(part) for part in (earlier, own[:, :_SCREENING_ROWS]))
    strength = (earlier @ own.T).abs().amax(dim=1)
    return strength.argsort(descending=True, stable=True)[:most].tolist()


def _draw_classes(logits: Floats, shares: Floats, rng: np.random.Generator) -> Ints:
    """Iterative proportional fitting first restores the real shares, so errors do not add up in the chain."""
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -50))
    weights = np.ones(len(shares))
    for _ in range(_CALIBRATION_ROUNDS):
        weights = shares * len(odds) / (odds.T @ (1 / (odds @ weights)))
    cumulative = np.cumsum(odds * weights, axis=1)
    drawn = rng.random((len(odds), 1)) * cumulative[:, -1:]
    classes: Ints = (cumulative[:, :-1] < drawn).sum(axis=1)
    return classes
