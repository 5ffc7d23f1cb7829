"""The bounds of docs/protocol.md, on the tables that strain them most."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from scfe_core.limits import MAX_CLASSES, MAX_ROWS
from scfe_joint.families.common.boosted_trees import expert_rows
from scfe_joint.families.common.regression_generator import _AliceFeatures, _BobInputs
from scfe_joint.families.common.shares.ensemble_training import MAX_TOP_ROWS, Prior
from scfe_joint.families.common.shares.generator_regression import Chunk, ColumnSizes, Regression
from scfe_joint.families.common.shares.ridge_solver import FEATURE_LIMIT, WEIGHT_LIMIT, capacity_bits
from scfe_joint.families.wide.shares.top_model import (
    ALICE_FACTOR_BITS,
    BOB_FACTOR_BITS,
    FACTORS,
    TopInference,
    TopInputs,
    TopShape,
)
from scfe_joint.families.wide.shares.top_model_training import TopTraining
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.candidate_scorer_interface import STORED_BITS
from scfe_mpc.fixed_point import from_fixed, to_fixed, zeros
from tests.support.wide import Watchful, fitted, schema_of

ROWS = 1500  # from 1,025 on, one row can hold a feature beyond its limit


def extreme(kind, rng):
    """One party's columns, and the part of the outcome that they explain."""
    cause = rng.normal(size=(ROWS, 1))
    columns = {
        "heavy tails": lambda: np.hstack([np.sinh(8 * cause), rng.standard_cauchy((ROWS, 3)) ** 3]),
        "duplicated": lambda: np.repeat(cause, 20, axis=1),
        "one row each": lambda: np.hstack([cause, 1e12 * np.eye(ROWS, 10), np.ones((ROWS, 1))]),
        "nearly blank": lambda: np.hstack([cause, np.where(np.eye(ROWS, 5), 1, np.nan)]),
    }
    return columns[kind](), cause[:, 0]


KINDS = ["heavy tails", "duplicated", "one row each", "nearly blank"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_extreme_table_keeps_the_system_in_bounds_and_is_learnt(kind):
    rng = np.random.default_rng(0)
    (hers, first), (his, second) = extreme(kind, rng), extreme(kind, rng)
    outcomes = first + second
    model = fitted(hers, his, np.append(outcomes[:-1], 1e15))
    assert r2_score(outcomes, model.predict(hers, his)) > 0.8
    assert model.engine.truncated_bits < 59

    halves = [
        own.top_inputs(s.encode(v))
        for own, s, v in zip(model.bottoms, model.schemas, (hers, his), strict=True)
    ]
    left, right = model.shape.pairs
    products = halves[0].factors[:, left] * halves[1].factors[:, right]
    design = from_fixed(np.hstack([halves[0].features[:, : model.shape.alice], halves[1].features, products]))
    assert np.linalg.norm(design, 2) ** 2 / 2 ** capacity_bits(ROWS) < 1

    far = 1e30 * rng.choice([-1, 1], hers.shape)
    assert np.abs(model.predict(far, -far) - model.outcome.centre).max() < 32 * model.outcome.scale


@pytest.mark.parametrize("kind", KINDS)
def test_an_extreme_table_keeps_the_generator_in_bounds(kind):
    rng = np.random.default_rng(0)
    hers, his = extreme(kind, rng)[0], extreme(kind, rng)[0]
    columns = (ColumnSizes(targets=1, inputs=4),) * his.shape[1]
    task, engine, schema = Regression(rows=ROWS, features=256, columns=columns), Watchful(), schema_of(his)
    features = _AliceFeatures.fit(schema_of(hers), hers, task.features, rng)(hers)
    inputs = _BobInputs.fit(schema, his, task)(his, 0, len(columns))
    targets = np.column_stack([c.encode(cells)[:, 0] for c, cells in zip(schema.columns, his.T, strict=True)])
    of_alice, _ = task.run(engine, [Chunk(features, np.hstack([inputs, to_fixed(targets)]))])
    assert of_alice.any()
    assert engine.truncated_bits < 59


def test_of_a_million_rows_the_experts_take_a_quarter():
    values = np.zeros((MAX_ROWS, 2))
    encoded, labels = expert_rows(Examples(values, np.asarray, lambda rows: values[rows, :1]), 0)
    assert len(encoded) == len(labels) == 250_000


def test_the_worst_outcomes_of_a_million_rows_fit_the_top():
    """Their squares add up to a million, and all of that lies in the rows that the top gets."""
    rows, engine, shape = MAX_TOP_ROWS, Watchful(), TopShape(alice=2, bob=FACTORS, products=1, classes=0)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (rows, 1))
    hers = TopInputs(to_fixed(signs * [0.35, 0.35]), zeros(rows, FACTORS))
    his = TopInputs(zeros(rows, FACTORS), zeros(rows, FACTORS))
    start = zeros(shape.width, 1)
    start[:2] = to_fixed(-WEIGHT_LIMIT, 14)  # the first stage's loss is as large as it can be
    prior = Prior(start, zeros(shape.width, 1), zeros(shape.width, 1))
    size = np.sqrt(MAX_ROWS / rows)
    weights = TopTraining(shape=shape, rows=rows).run(
        engine, hers, his, to_fixed(size * signs), np.ones(rows, np.int64), prior
    )
    assert from_fixed(weights[:, :2], STORED_BITS).sum() * 0.35 == pytest.approx(size, rel=0.01)
    assert engine.truncated_bits < 59


@pytest.mark.parametrize("classes", [0, MAX_CLASSES])
def test_the_largest_inputs_and_weights_fit_a_prediction(classes):
    shape, engine = TopShape(alice=249, bob=256, products=208, classes=classes), Watchful()
    signs = np.resize([1, -1], shape.logits)
    weights = to_fixed(np.full(shape.stored_shape, WEIGHT_LIMIT / 5) * signs, STORED_BITS)
    halves = (
        TopInputs(
            to_fixed(np.full((1, shape.inputs(side) - FACTORS), FEATURE_LIMIT / 2)), to_fixed([row], bits)
        )
        for side, row, bits in (
            ("alice", np.full(FACTORS, 1 / 8), ALICE_FACTOR_BITS),
            ("bob", np.full(FACTORS, FEATURE_LIMIT), BOB_FACTOR_BITS),
        )
    )
    outputs = from_fixed(TopInference(shape=shape, rows=1).run(engine, weights, *map(np.hstack, halves)))[0]
    assert outputs == pytest.approx(
        1.0 * (signs > 0) if classes else WEIGHT_LIMIT * (505 * 16 + 208 * 4), rel=1e-3
    )
