"""The wide model trained in one place, by an engine that fails where shares would overflow."""

from dataclasses import dataclass

import numpy as np

from scfe_core.config.sections.study_and_policy import Preparation
from scfe_core.tables.column_encoding import ColumnShape, Schema
from scfe_core.tables.table import Field, Table
from scfe_joint.families.common.features.basis_functions import InputKinds
from scfe_joint.families.common.shares.ensemble_training import Prior
from scfe_joint.families.wide.alice_features import AliceBottom
from scfe_joint.families.wide.bob_features import BobBottom
from scfe_joint.families.wide.family import Wide
from scfe_joint.families.wide.shares.top_model import TopInference, TopShape
from scfe_joint.families.wide.shares.top_model_training import TopTraining
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.fixed_point import FRACTION_BITS, to_fixed


class Watchful(ClearEngine):
    def __init__(self):
        self.truncated_bits = 0
        """Of the largest value so far."""

    def product(self, operation, left, right):
        in_floats = np.multiply if operation is np.multiply else np.matmul
        assert np.abs(in_floats(left.difference * 1.0, right.difference * 1.0)).max(initial=0) < 2.0**62
        return super().product(operation, left, right)

    def truncate(self, share, bits=FRACTION_BITS):
        self.truncated_bits = max(self.truncated_bits, np.log2(np.abs(share * 1.0).max(initial=1)))
        assert self.truncated_bits < 61
        return super().truncate(share, bits)

    def at_least_zero(self, share, bits=63):
        assert np.isin(share >> bits, (0, -1)).all()
        return super().at_least_zero(share, bits)


def schema_of(values):
    fields = tuple(Field(name=f"x{at}", kind="number") for at in range(values.shape[1]))
    return Schema.fit(Table((), fields, values))


@dataclass
class Fitted:
    engine: Watchful
    shape: TopShape
    outcome: Outcome
    schemas: tuple
    bottoms: tuple
    weights: np.ndarray

    def predict(self, hers, his, member=None):
        """Numbers, or probabilities."""
        weights = self.weights
        if member is not None:
            weights = weights * MEMBERS * (np.arange(MEMBERS) == member)[:, None, None]
        parts = zip(self.bottoms, self.schemas, (hers, his), strict=True)
        halves = (np.hstack(bottom.top_inputs(schema.encode(values))) for bottom, schema, values in parts)
        return self.outcome.numbers(
            TopInference(shape=self.shape, rows=len(hers)).run(self.engine, weights, *halves)
        )


def fitted(hers, his, outcomes, classes=0, effects=({}, {})):
    """The columns are numbers, and classes are their codes."""
    labels = tuple(map(str, range(classes)))
    outcome = Outcome.fit(Field(name="y", kind="category" if classes else "number", labels=labels), outcomes)
    schemas, rows, rng = (schema_of(hers), schema_of(his)), len(outcomes), np.random.default_rng(0)
    setup = Setup(
        preparation=Preparation(),
        alice=schemas[0].shapes,
        bob=schemas[1].shapes,
        outcome=ColumnShape(name="y", kind=outcome.column.kind, width=classes or 1),
        aligned=rows,
        training_rows=rows,
        held_out_rows=0,
    )
    shape, engine = Wide(setup).shape, Watchful()
    targets = outcome.labels(outcomes, clip=True)[:, -shape.logits :]
    her_inputs, his_inputs = map(InputKinds.of, schemas, effects)
    alice, her_half, her_prior = AliceBottom.fit(
        shape, schemas[0].encode(hers), targets, rows, her_inputs, "cpu", rng, lambda _: None
    )
    bob, his_prior = BobBottom.fit(shape, schemas[1].encode(his), his_inputs, rng)
    weights = TopTraining(shape=shape, rows=rows).run(
        engine,
        her_half,
        bob.top_inputs(schemas[1].encode(his)),
        to_fixed(targets),
        np.ones(rows, np.int64),
        Prior(*map(np.add, her_prior, his_prior)),
    )
    return Fitted(engine, shape, outcome, schemas, (alice, bob), weights)
