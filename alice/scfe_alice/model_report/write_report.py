"""Alice's side of `inspect`. She holds half of every share, and so learns nothing of what the report says."""

import math
from pathlib import Path
from typing import cast

import numpy as np
from scipy.stats import rankdata

from scfe_alice.connection import Connect
from scfe_alice.goal.goal_to_logits import goal_input
from scfe_alice.goal.parsing import Goal, class_code, parse_goal
from scfe_alice.goal.scorecard_goal import device_search, goal_pivot
from scfe_alice.model_report.model_description import describe
from scfe_alice.model_report.report_types import AlicesReport
from scfe_alice.query.fall_back.predictions import outputs_alone
from scfe_alice.query.results.notice_writing import NoticeDrafter, SealedNotice
from scfe_alice.query.results.result_builders import Meter
from scfe_alice.validation.result_types import IssuedReport
from scfe_alice.validation.validate import ValidationInputs, goal_of
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from scfe_core.state.atomic_files import write_atomically
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.families.family_by_name import predictor_of
from scfe_joint.jobs.model_report import SAMPLES, AlicesInputs, inspect
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.encrypted_envelope import Subject, kind_of, write_file
from scfe_joint.protocol.messages import Inspect, answer_id
from scfe_joint.result_types import Prediction
from scfe_joint.validation.shares.effect_curves import TREND_ROWS
from scfe_mpc.fixed_point import to_fixed

_STANDARD_ERRORS, _LEAST_CORRELATION = 3.3, 0.05
_CANDIDATE_ROWS, _ADVERSE_SAMPLES = 2000, 15


def write_report(
    config: AliceConfig, validation: ValidationInputs, out: Path, purpose: str | None, connect: Connect
) -> IssuedReport:
    if not out.parent.is_dir() or out.is_dir():
        raise InputError(f"cannot write the report to {out}", "name a file in a folder that exists")
    if out.is_file() and out.stat().st_size and kind_of(out.read_bytes()) != "report":
        raise InputError(f"{out} exists, and is not a sealed report", "choose another name")
    meter, model, classes = Meter(), validation.model, validation.model.outcome.classes
    goal = goal_of(config, model) or parse_goal(classes[-1] if classes else "+10%..", model.outcome)
    code, sign = _orientation(config, model, goal)
    samples = _sample_people(model, code, sign)
    search = config.study.search.model_copy(update={"candidates": "sparse", "ranking": "sieve"})
    request = Inspect(**dict(validation.request), search=search)

    with connect(request) as party:
        inputs = AlicesInputs(
            validation.inputs,
            goal_input(goal, model, predictor_of(party, model), config.study.margin),
            goal_pivot(goal),
            validation.inputs.known.margins,
            goal.promising(model.synthetic[:, -1]),
            samples,
            *_contrast_and_outcomes(model, code),
        )
        done = inspect(party, model, request, inputs)
        drafter = NoticeDrafter(config, done.samples, goal, device_search(model, done.query, done.changeable))
        cost, letters = meter.lap(party.peer), []
        for at, person in enumerate(done.samples.people.ids):
            draft = drafter.draft(person, done.letters, at, gives_advice=not done.changeable.is_empty, **cost)
            untold = Prediction(id=person, model=model.id, prediction=None)
            issued = draft.issue(answer_id(done.request, at), untold, done.sealed_letters[at].tobytes(), None)
            letters.append(cast(SealedNotice, issued).content)
        record = AlicesReport(
            subject=Subject(model=model.id, request=done.request, id=""),
            description=describe(config, model.id, purpose),
            figures=validation.figures,
            points=done.points,
            classes=classes,
            curve_class=code,
            goal_sign=sign,
            letters=letters,
            **cost,
        )
        write_atomically(out, write_file(done.sealed, record, done.shares, kind="report"))
    return IssuedReport(model=model.id, request=done.request, file=out, code=done.code, **cost)


def _orientation(config: AliceConfig, model: Model, goal: Goal) -> tuple[int, int]:
    """The class that the curves are about, and 1 if a higher curve leads towards the goal, or else -1."""
    code, outcomes = goal.code or 0, model.rows.outcomes[model.rows.with_outcome(model.rows.training)]
    if model.outcome.classes and config.data.favourable:
        code = class_code(config.data.favourable, model.outcome)
    elif len(model.outcome.classes) == 2 and goal.target().only_falls:
        code = 1 - code
    return code, 1 if (_outcome_scores(model, outcomes, code) * goal.promising(outcomes)).sum() >= 0 else -1


def _contrast_and_outcomes(model: Model, code: int) -> tuple[Ints, Ints]:
    classes, outcomes = model.setup.classes, model.rows.outcomes[model.rows.training[:TREND_ROWS]]
    contrast = np.array([1 if code or not classes else -1])
    if classes > 2:  # this class's logit, less the mean of the others'
        contrast = (classes * (np.arange(classes) == code) - 1) / (classes - 1)
    scores, count = np.zeros(len(outcomes)), np.count_nonzero(~np.isnan(outcomes))
    scores[~np.isnan(outcomes)] = _outcome_scores(model, outcomes[~np.isnan(outcomes)], code)
    threshold = max(_STANDARD_ERRORS * math.sqrt(count), _LEAST_CORRELATION * count, 1)
    return to_fixed(contrast), to_fixed(scores / threshold)


def _outcome_scores(model: Model, outcomes: Floats, code: int) -> Floats:
    """Standardised, and higher for the outcome that the curves are about."""
    scores = (outcomes == code) * 1.0 if model.outcome.classes else rankdata(outcomes)
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))


def _sample_people(model: Model, code: int, sign: int) -> Floats:
    """A letter to someone who is approved holds no advice, and Alice must not tell Bob which rows look bad.
    So in most rows she replaces her half with the most similar one among her own model's worst fifth."""
    pool = model.pool[:_CANDIDATE_ROWS]
    scores = sign * model.outcome.numbers(outputs_alone(model, pool))[:, code]
    encoded = model.schema.encode(pool)
    worst, chosen = np.argsort(scores, kind="stable")[: len(pool) // 5], list(range(SAMPLES))
    for at in range(_ADVERSE_SAMPLES):
        chosen[at] = worst[np.linalg.norm(encoded[worst] - encoded[at], axis=1).argmin()]
        worst = worst[worst != chosen[at]]
    return pool[chosen]
