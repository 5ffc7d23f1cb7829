"""The wide model's logits for many pairs of a row of Alice's and a row of Bob's."""

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.families.wide.shares.top_model import FACTORS, TopShape, spread
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS, PartialScores
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.fixed_point import matmul


class WidePartialScores(PartialScores):
    shape_type = TopShape

    def __init__(self, engine: Engine, shape: TopShape, weights: Ints) -> None:
        self._engine = engine
        self._each = MEMBERS * shape.logits
        hers, his, self._of_products = engine.mask(
            *(part.reshape(*part.shape[:-2], self._each) for part in spread(shape, weights))
        )
        self._of_features = {"alice": hers, "bob": his}

    def weigh(self, owner: Owner, inputs: Ints) -> Ints:
        features = self._engine.mask_own(owner, inputs[:, :-FACTORS])
        return np.hstack(
            [self._engine.product(matmul, features, self._of_features[owner]), inputs[:, -FACTORS:]]
        )

    def join(self, hers: Ints, his: Ints, first: Ints, second: Ints) -> Ints:
        a, b = hers[..., -FACTORS:], his[..., -FACTORS:]
        if his.shape[1] <= hers.shape[1]:
            products = self._products(a, b, (0, 1, 2))[:, first, second]
        else:
            products = self._products(b, a, (1, 0, 2))[:, second, first]
        logits = hers[:, first, :-FACTORS] + his[:, second, :-FACTORS] + products
        return np.asarray(logits.reshape(len(hers), len(first), MEMBERS, -1))

    def _products(self, many: Ints, few: Ints, axes: tuple[int, ...]) -> Ints:
        """Of every row with every other. The weights meet the side with fewer rows first."""
        engine, (batches, count, _) = self._engine, few.shape
        left, right = engine.mask(many, few.reshape(-1, FACTORS))
        weights = self._of_products.view(lambda part: part.transpose(axes).reshape(FACTORS, -1))
        weighed = engine.product(matmul, right, weights).reshape(batches, count, FACTORS, self._each)
        (partners,) = engine.mask(weighed.transpose(0, 2, 1, 3).reshape(batches, FACTORS, -1))
        products = [engine.product(matmul, left[batch], partners[batch]) for batch in range(batches)]
        return np.reshape(products, (batches, -1, count, self._each))
