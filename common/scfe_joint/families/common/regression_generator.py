"""The linear models' generator: each party's inputs to the regression of Bob's columns, and its outputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from scfe_core.tables.column_encoding import INPUT_BOUND, Column, Schema
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.common.features.basis_functions import InputKinds
from scfe_joint.families.common.features.feature_blocks import LANDMARKS, SmoothFeatures
from scfe_joint.families.common.features.principal_components import (
    FITTING_ROWS,
    Affine,
    bounded,
    principal_components,
    shrinking,
)
from scfe_joint.families.common.shares.generator_regression import (
    CHUNK_ROWS,
    MOST_FEATURES,
    BoundedOutputs,
    Chunk,
    ColumnSizes,
    Regression,
    WeightedSums,
)
from scfe_joint.families.common.shares.ridge_solver import WEIGHT_BITS, capacity_bits
from scfe_joint.model.predictor_interfaces import Examples, Generator
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import FRACTION_BITS, to_fixed, zeros

_ALICE_FEATURES = 256
_PENALTY = 4.0
_BENDS = np.array([-1.0, 0.0, 1.0])
"""The normal scores at which a later column's dependence on a number may change its slope."""


def train_generator(party: Party, model: Model, training: Examples, tick: Tick) -> Generator:
    task = _regression(model.setup)
    values, chain = training.values[: task.rows], _RegressionChain(model.setup, task, party.engine)
    his = zeros(task.rows, task.seen[-1] + task.targets)
    if training.labels is None:
        rng = party.state.rng("generator features", model.manifest.inputs)
        chain.hers = _AliceFeatures.fit(model.synthetic_schema, values, task.features, rng)
    else:
        inputs, labels = _BobInputs.fit(model.schema, values, task), training.labels(np.arange(task.rows))
        is_known = np.isfinite(labels)
        present = np.maximum(is_known.sum(axis=0), 1)
        means = np.nansum(labels, axis=0) / present
        # Gaps count as the mean, which would shrink every slope by their share. The bound keeps a column that
        # only a few people have from magnifying them, or its draws would show what Alice holds about them.
        targets = np.where(is_known, labels - means, 0) * task.rows / present
        his = np.hstack(
            [inputs(values, 0, len(task.columns)), to_fixed(targets.clip(-INPUT_BOUND, INPUT_BOUND))]
        )
        chain.his, chain.means = inputs, means

    def chunks() -> Iterator[Chunk]:
        for start in range(0, task.rows, CHUNK_ROWS):
            tick(start / task.rows)
            rows = slice(start, start + CHUNK_ROWS)
            yield Chunk(chain.alice_features(values[rows]), his[rows])

    chain.weights = task.run(party.engine, chunks())
    return chain


def _regression(setup: Setup) -> Regression:
    rows, budget = min(setup.training_rows, FITTING_ROWS), MOST_FEATURES // len(setup.bob)
    heads, columns = setup.generator_heads, []
    for at, (shape, own) in enumerate(zip(setup.bob, setup.heads_of_columns, strict=True), 1):
        width = shape.width + (0 if shape.kind == "category" else len(_BENDS))
        targets = sum(heads[head].size for head in own)
        columns.append(ColumnSizes(targets=targets, inputs=min(width, budget) if at < len(setup.bob) else 0))
    return Regression(rows=rows, features=min(_ALICE_FEATURES, max(16, rows // 4)), columns=tuple(columns))


@dataclass(frozen=True)
class _AliceFeatures:
    schema: Schema
    smooth: SmoothFeatures
    scales: Floats

    @classmethod
    def fit(cls, schema: Schema, values: Floats, count: int, rng: np.random.Generator) -> Self:
        encoded, inputs = schema.encode(values), InputKinds.of(schema, {})
        smooth = SmoothFeatures.fit(encoded, inputs, inputs.scales, LANDMARKS, count, rng)
        return cls(schema, smooth, shrinking(smooth(encoded), _PENALTY).scales)

    def __call__(self, values: Floats) -> Ints:
        return to_fixed(bounded(self.smooth(self.schema.encode(values)) * self.scales))


@dataclass(frozen=True)
class _BobInputs:
    schema: Schema
    components: list[Affine]
    whitening: Floats
    """Upper triangular, so that an input depends on no later column."""
    seen: list[int]

    @classmethod
    def fit(cls, schema: Schema, values: Floats, task: Regression) -> Self:
        components, raw = [], []
        for column, cells, sizes in zip(schema.columns, values.T, task.columns, strict=True):
            basis = _basis(column, cells)
            components.append(principal_components(basis, [np.eye(basis.shape[1])], sizes.inputs))
            raw.append(components[-1](basis))
        moments = np.hstack(raw).T @ np.hstack(raw) + _PENALTY * np.eye(task.seen[-1])
        root = np.linalg.cholesky(moments / 2 ** capacity_bits(task.rows))
        return cls(schema, components, np.triu(np.linalg.inv(root).T), task.seen)

    def __call__(self, values: Floats, first: int, stop: int) -> Ints:
        """Those of the columns from `first` to before `stop`."""
        raw = [self.components[at](_basis(self.schema.columns[at], values[:, at])) for at in range(stop)]
        return to_fixed(
            bounded(np.hstack(raw) @ self.whitening[: self.seen[stop], self.seen[first] : self.seen[stop]])
        )


def _basis(column: Column, cells: Floats) -> Floats:
    encoded = column.encode(cells)
    if column.kind == "category":
        return encoded
    return np.hstack([encoded, np.abs(encoded[:, :1] - _BENDS) / 2])


@dataclass
class _RegressionChain(Generator):
    setup: Setup
    task: Regression
    engine: Engine
    hers: _AliceFeatures | None = None
    his: _BobInputs | None = None
    means: Floats | float = 0.0
    """Each party has its own of these three, and enters zeros for its peer's."""
    weights: tuple[Ints, ...] = ()
    """Shares of those of Alice's features, and of Bob's inputs."""

    def alice_features(self, values: Floats) -> Ints:
        return self.hers(values) if self.hers else zeros(len(values), self.task.features)

    def each_column(self, examples: Examples, tick: Tick) -> Iterator[Ints]:
        """The columns go in runs. A finished run is weighed for all later columns at once, and the present
        run for each of its columns. Either way alone, traffic would grow with the columns' square."""
        task, engine, values, rows = self.task, self.engine, examples.values, len(examples)
        of_alice, of_bob = self.weights
        weighing = WeightedSums(owner="alice", rows=rows, inputs=task.features, targets=task.targets)
        sums = weighing.run(engine, self.alice_features(values), of_alice)
        sums += to_fixed(self.means, FRACTION_BITS + WEIGHT_BITS)
        ends = [0, *accumulate(column.targets for column in task.columns)]
        run, inputs = math.isqrt(len(task.columns)) + 1, zeros(rows, 0)
        for at, (start, stop) in enumerate(pairwise(ends)):
            tick(at / len(task.columns))
            if at:
                new = self.his(values, at - 1, at) if self.his else zeros(rows, task.columns[at - 1].inputs)
                inputs, later = np.hstack([inputs, new]), slice(start, stop if at % run else None)
                weights = of_bob[task.seen[at] - inputs.shape[1] : task.seen[at], later]
                weighing = WeightedSums(owner="bob", rows=rows, inputs=len(weights), targets=weights.shape[1])
                sums[:, later] += weighing.run(engine, inputs, weights)
                inputs = inputs if at % run else zeros(rows, 0)
            is_number = self.setup.bob[at].kind != "category"
            yield BoundedOutputs(
                rows=rows,
                values=int(is_number),
                classes=stop - start - is_number,
                lifts_likeliest=self.setup.preparation.generator == "regress",
            ).run(engine, sums[:, start:stop])
