"""The shares of options that other models confirm, each with its standard error."""

from collections.abc import Sequence

import numpy as np

from scfe.evaluation.evaluated_model import JoinedModel
from scfe.evaluation.measures.advice_quality import GoalScale
from scfe.evaluation.measures.counterfactuals import Answer, Case
from scfe.evaluation.measures.independent_models import ReferenceModel
from scfe_core.type_aliases import Bools


def with_error(by_person: Sequence[Bools]) -> str:
    """The share of true flags. One person's options stand or fall together, so people are what is sampled."""
    hits, counts = np.array([(own.sum(), len(own)) for own in by_person]).T
    if not counts.any():
        return "n/a"
    share = hits.sum() / counts.sum()
    return f"{share:.1%} ± {100 * np.linalg.norm(hits - share * counts) / counts.sum():.1f}"


def second_opinions(
    subject: JoinedModel,
    cases: Sequence[Case],
    answers: Sequence[Answer],
    trees: ReferenceModel,
    again: ReferenceModel,
) -> dict[str, str]:
    survives, sure_survives, is_wrong = [], [], []
    for case, (rows, is_sure) in zip(cases, answers, strict=True):
        gauge, both = GoalScale.of(subject, case), np.vstack([case.values, rows])
        by_trees = gauge.standing(trees(both))
        survives.append(gauge.is_met(again(both))[1:])
        sure_survives.append(survives[-1][is_sure])
        is_wrong.append(by_trees[1:] < by_trees[0])
    return {
        "Survive a retraining, with its standard error": with_error(survives),
        "The same, of the sure options": with_error(sure_survives),
        "Go the wrong way, with its standard error": with_error(is_wrong),
    }
