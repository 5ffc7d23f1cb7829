"""Judges a model or a generator on the held-out rows, on shares. Nothing is ever opened to Bob.

Any opened score can be made to be about one person, by changing that person's row and subtracting. So Alice
learns two bits about the model, and scores only where Bob has granted them.
"""

import math

import numpy as np

from scfe_core.type_aliases import Floats, Ints
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.shares.output_heads import spans_of
from scfe_joint.model.storage.training_step_types import Trained
from scfe_joint.training.shares.metrics import FEWEST_FOR_A_COLUMN, Accuracy, Auc, ScoreCheck, SquaredError
from scfe_mpc.engine_interface import Engine
from scfe_mpc.fixed_point import ONE, to_fixed, zeros

_CHANCE_AUC, _CHANCE_R2, _SURE_AUC = 0.55, 0.02, 0.9
_STANDARD_ERRORS = 2
_LEAST_GAIN, _GAIN_BY_LUCK = 0.002, 0.15
"""To beat Alice's own model, the joint one must lead by the first, and by the second over the root of the
number of people. Columns of noise seldom gain that much."""


def judge_model(
    engine: Engine,
    setup: Setup,
    outputs: Ints,
    hers: tuple[Outcome, Floats, Floats] | None,
    *,
    opens_scores: bool,
) -> tuple[Trained, Ints]:
    """What this party learns of the model, and its share of the held-out R² or AUC.

    `outputs` are shares for the held-out rows. Alice gives `hers`: the outcome, its held-out values, with NaN
    for someone who has none, and the logits of her own model.
    """
    rows, classes = len(outputs), setup.classes
    labels = clipped = None
    thresholds, alone = np.zeros(2), None
    if hers:
        outcome, truth, logits = hers
        labels, clipped = outcome.labels(truth, clip=False), outcome.labels(truth, clip=True)
        is_known = ~np.isnan(truth)
        truth, logits = truth[is_known], logits[is_known]
        # The bits are decided on clipped outcomes, so that one mistyped cell cannot fail a good model.
        steady = truth if classes else truth.clip(outcome.low, outcome.high)
        if np.ptp(steady) and (own := outcome.skill(logits, steady)) is not None:
            gain = max(_LEAST_GAIN, _GAIN_BY_LUCK / math.sqrt(len(truth)))
            thresholds[:], alone = (_score_by_luck(truth, classes), own + gain), outcome.skill(logits, truth)
    if classes:
        skill = Auc(rows=rows, classes=classes).run(
            engine, outputs, None if labels is None else _ones(labels)
        )
    else:
        skill = _r2(engine, outputs, clipped)
    beats_guess, beats_alone = ScoreCheck().run(engine, skill, to_fixed(thresholds))
    score = auc = None
    if opens_scores:
        score = _open_score(engine, outputs, labels, is_choice=bool(classes))
        auc = _open(engine, skill) / ONE if classes else None
    if alone is None:  # at Bob, or where all held-out people have the same outcome
        return Trained(score=score if hers else None), skill
    return Trained(score=score, auc=auc, alone=alone, beats_guess=beats_guess, beats_alone=beats_alone), skill


def open_column_scores(
    engine: Engine, setup: Setup, outputs: Ints, labels: Floats | None
) -> tuple[float | None, ...]:
    """The generator's R² or accuracy for each of Bob's columns, at Alice. Only Bob has the `labels`.

    A column has none if too few people stand behind it, or if its numbers do not vary. Bob then enters zeros,
    so Alice cannot tell the two causes apart. The other heads would tell how much is missing.
    """
    scores: list[float | None] = [None] * len(setup.bob)
    for at, heads in enumerate(setup.heads_of_columns if len(outputs) >= FEWEST_FOR_A_COLUMN else []):
        span, is_choice = spans_of(setup.generator_heads)[heads.start], setup.bob[at].kind == "category"
        own = None if labels is None else labels[:, span]
        score = _open_score(engine, outputs[:, span], own, is_choice=is_choice, fewest=FEWEST_FOR_A_COLUMN)
        scores[at] = score if labels is None and (is_choice or score != 1) else None
    return tuple(scores)


def _score_by_luck(truth: Floats, classes: int) -> float:
    """The most that a model which knows nothing is likely to score on these outcomes."""
    if not classes:
        return max(_CHANCE_R2, _STANDARD_ERRORS**2 / len(truth))
    others = len(truth) - np.unique(truth, return_counts=True)[1].max()
    error = math.sqrt((len(truth) + 1) / (12 * others * (len(truth) - others)))  # Mann and Whitney's
    return max(_CHANCE_AUC, min(0.5 + _STANDARD_ERRORS * error, _SURE_AUC))


def _open_score(
    engine: Engine, outputs: Ints, labels: Floats | None, *, is_choice: bool, fewest: int = 1
) -> float:
    """Accuracy for a choice, and R² for a value."""
    if not is_choice:
        return _open(engine, _r2(engine, outputs, labels, fewest)) / ONE
    rows, classes = outputs.shape
    one_hot = zeros(rows, classes) if labels is None else _ones(labels)
    right = Accuracy(rows=rows, classes=classes).run(engine, outputs, one_hot)
    return _open(engine, right) / (int(one_hot.sum()) or rows)


def _open(engine: Engine, share: Ints) -> int:
    return int(engine.open(share, "score", ("alice",))[0])


def _ones(labels: Floats) -> Ints:
    return np.asarray(labels == 1, np.int64)


def _r2(engine: Engine, outputs: Ints, labels: Floats | None, fewest: int = 1) -> Ints:
    scaled = zeros(2, len(outputs)) if labels is None else _scaled(labels[:, 0], fewest)
    return SquaredError(rows=len(outputs)).run(engine, outputs[:, 0], *scaled)


def _scaled(labels: Floats, fewest: int = 1) -> Ints:
    """Each row's scale, and its label times that scale. Too few labels, or equal ones, score exactly 1."""
    is_known = np.isfinite(labels)
    spread = labels[is_known].std() * np.sqrt(is_known.mean()) if is_known.sum() >= fewest else 0.0
    scales = is_known * (1 / spread if spread > 2.0**-10 else 0.0)
    return to_fixed([scales, scales * np.nan_to_num(labels)])
