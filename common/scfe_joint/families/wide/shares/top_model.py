"""The wide model's top: the only part of it that is shared.

    logit = A w_A + B w_B + sum of w_ij a_i b_j

Alice makes the features A and the factors a, and Bob makes B and b, each alone and in the clear. There are
five members, each with weights of its own, and the model is their mean. docs/protocol.md has the bounds.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_CLASSES
from scfe_core.type_aliases import Ints, Record
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS, STORED_BITS
from scfe_joint.model.shares.logits_to_outputs import class_weights, logit_count
from scfe_mpc.computation_task import Task
from scfe_mpc.engine_interface import BOTH, Engine, Owner
from scfe_mpc.fixed_point import FRACTION_BITS, matmul, zeros

FACTORS = 32
ALICE_FACTOR_BITS = 9
BOB_FACTOR_BITS = FRACTION_BITS - ALICE_FACTOR_BITS
"""So a product of two factors has the bits of a feature, and needs no truncation."""


class TopShape(Record):
    alice: int = Field(ge=2, le=512)
    """Her features. The last are her experts' logits, which differ from member to member."""
    bob: int = Field(ge=FACTORS, le=512)
    products: int = Field(ge=1, le=256)
    classes: int = Field(ge=0, le=MAX_CLASSES)
    """Zero for a number."""

    @property
    def logits(self) -> int:
        return logit_count(self.classes)

    @property
    def experts(self) -> int:
        return 2 * self.logits

    @property
    def width(self) -> int:
        return self.alice + self.bob + self.products

    @property
    def stored_shape(self) -> tuple[int, ...]:
        return MEMBERS, self.width, self.logits

    def inputs(self, owner: Owner) -> int:
        """A party's features and factors. Alice's hold each member's experts in turn."""
        return FACTORS + (self.alice + (MEMBERS - 1) * self.experts if owner == "alice" else self.bob)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Which factors are multiplied. The leading ones matter most, so they get the most partners."""
        ranks = np.arange(FACTORS) + 2
        return np.divmod(
            np.argsort(np.outer(ranks, ranks), axis=None, kind="stable")[: self.products], FACTORS
        )


class TopInputs(NamedTuple):
    """One party's inputs for some rows, in fixed point. Its peer and the helper give zeros."""

    features: Ints
    factors: Ints


def blank_top_inputs(rows: int, features: int) -> TopInputs:
    return TopInputs(zeros(rows, features), zeros(rows, FACTORS))


class TopInference(Task):
    shape: TopShape
    rows: int = Field(ge=1, le=1 << 16)

    def deal(self, engine: Engine) -> None:
        inputs = (zeros(self.rows, self.shape.inputs(owner)) for owner in BOTH)
        self.run(engine, zeros(*self.shape.stored_shape), *inputs)

    def run(self, engine: Engine, weights: Ints, hers: Ints, his: Ints) -> Ints:
        """`hers` and `his` are each party's features, followed by its factors."""
        engine.announce(self)
        masked = map(engine.mask_own, BOTH, (hers, his))
        (alice, a), (bob, b) = ((own[:, :-FACTORS], own[:, -FACTORS:]) for own in masked)
        of_alice, of_bob, of_products = engine.mask(
            *(part.sum(axis=-2) for part in spread(self.shape, weights))
        )
        logits = engine.product(matmul, alice, of_alice) + engine.product(matmul, bob, of_bob)
        (partners,) = engine.mask(
            engine.product(matmul, b, of_products.view(lambda part: part.reshape(FACTORS, -1)))
        )
        by_factor = partners.view(lambda part: part.reshape(self.rows, FACTORS, -1))
        logits += engine.product(np.multiply, a[:, :, None], by_factor).sum(axis=1)
        return class_weights(engine, engine.truncate(logits, STORED_BITS), self.shape.classes)


def spread(shape: TopShape, weights: Ints) -> tuple[Ints, Ints, Ints]:
    """The weights of Alice's inputs, of Bob's, and of each of his factors times each of hers. In all three
    the last axes are the member and the logit. A member has no weight on another's experts."""
    common, experts, of_bob, of_pairs = np.split(
        weights.transpose(1, 0, 2), np.cumsum([shape.alice - shape.experts, shape.experts, shape.bob])
    )
    own_experts = np.concatenate(np.eye(MEMBERS, dtype=np.int64)[:, None, :, None] * experts)
    of_products = zeros(FACTORS, FACTORS, MEMBERS, shape.logits)
    of_products[shape.pairs[::-1]] = of_pairs
    return np.vstack([common, own_experts]), of_bob, of_products
