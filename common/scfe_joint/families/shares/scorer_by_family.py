"""Finds each family's shape and partial scores: the class `NamePartialScores` in `name/shares/`."""

import functools
import operator
from importlib import import_module
from typing import TYPE_CHECKING, get_args

from scfe_core.config.model_families import ModelKind
from scfe_core.type_aliases import Ints
from scfe_joint.model.shares.candidate_scorer_interface import ModelShape, PartialScores
from scfe_mpc.engine_interface import Engine

_CLASSES = [
    getattr(
        import_module(f"scfe_joint.families.{name}.shares.candidate_scorer"), f"{name.title()}PartialScores"
    )
    for name in get_args(ModelKind)
]
_CLASS_OF_SHAPE = {own.shape_type: own for own in _CLASSES}

if TYPE_CHECKING:
    Shape = ModelShape
else:  # on the wire it is one of the families' own types
    Shape = functools.reduce(operator.or_, _CLASS_OF_SHAPE)


def partial_scores_of(engine: Engine, shape: Shape, weights: Ints) -> PartialScores:
    """For a model of this `shape`, of whose `weights` the caller holds a share."""
    scores: PartialScores = _CLASS_OF_SHAPE[type(shape)](engine, shape, weights)
    return scores
