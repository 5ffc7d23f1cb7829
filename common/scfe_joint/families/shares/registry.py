"""Registers each model family: the type of its shape on the wire, and how the search scores with it."""

from scfe_core.type_aliases import Ints
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.families.deep.shares.partial_scores import DeepPartialScores
from scfe_joint.families.scorecard.shares.points import Points, ScorecardShape
from scfe_joint.families.wide.shares.partial_scores import WidePartialScores
from scfe_joint.families.wide.shares.top_model import TopShape
from scfe_joint.model.shares.partial_scores import PartialScores
from scfe_mpc.engine import Engine

Shape = TopShape | Layout | ScorecardShape


def partial_scores_of(engine: Engine, shape: Shape, weights: Ints) -> PartialScores:
    """The scorer for a model of this `shape`, of whose `weights` the caller holds a share."""
    match shape:
        case TopShape():
            return WidePartialScores(engine, shape, weights)
        case ScorecardShape():
            return Points(engine, shape, weights)
        case Layout():
            return DeepPartialScores(engine, shape, weights)
