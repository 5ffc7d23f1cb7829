"""From a sealed model report and its code to the figures, curves and flags."""

from collections.abc import Iterator, Sequence

import numpy as np

from scfe_alice.model_report.report_types import AlicesReport, CurvePoint, Flag, ModelReport
from scfe_core.errors import InputError
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.notice.format.access_code import read_code
from scfe_joint.notice.format.encrypted_envelope import damaged, read_file
from scfe_joint.notice.open_notice import read_notice
from scfe_joint.validation.effect_curve_points import ColumnPoints, PartyPoints, point_count
from scfe_joint.validation.shares.metric_sums import FEWEST
from scfe_mpc.fixed_point import FRACTION_BITS, from_fixed

_DOMINANT = 0.5
_WRONG_WAY_IN_RANGES, _WRONG_WAY_IN_DEVIATIONS = 0.25, 0.2
"""A move the wrong way is flagged if it is this share of its curve's range, and of the model's deviation."""
_SIGNS = {"raises": 1, "lowers": -1, "increase": 1, "decrease": -1}


def read_report(file: bytes, code: str, name: str = "the file") -> ModelReport:
    """`name` stands for the file in errors."""
    front, hers, his, sums = read_file(file, read_code(code), name)
    if front.kind != "report":
        raise InputError(f"{name} is not a model report")
    try:
        return _report(
            AlicesReport.model_validate_json(hers), PartyPoints.model_validate_json(his or ""), sums, code
        )
    except (ValueError, LookupError):
        raise damaged(name) from None


def _report(hers: AlicesReport, his: PartyPoints, sums: dict[str, Ints], code: str) -> ModelReport:
    columns, setup = (*hers.points.columns, *his.columns), hers.description.setup
    ends = np.cumsum([point_count(shape) for shape in (*setup.alice, *setup.bob)])
    logits = from_fixed(sums["curves"], 2 * FRACTION_BITS) * hers.figures.counts.scale
    curves, deviations = {}, {}
    for column, own in zip(columns, np.split(logits, ends[:-1], axis=1), strict=True):
        curves[column.name], deviations[column.name] = _curve(column, own[:, : len(column.points)])
    total, whole = sum(deviations.values()) or 1, float(np.linalg.norm([*deviations.values()]))
    importance = {
        name: deviations[name] / total for name in sorted(deviations, key=lambda own: -deviations[own])
    }
    flags = [
        Flag(column=column.name, text=text)
        for column, is_contradicted in zip(columns, sums["is_contradicted"], strict=True)
        for text in _flags(
            column, curves[column.name], importance[column.name], whole, hers.goal_sign, is_contradicted
        )
    ]

    present = sums["present"] / (sums["present"].sum(axis=1, keepdims=True) if hers.classes else 1)
    is_met = sums["is_met"]
    worst = np.lexsort((hers.goal_sign * present[:, hers.curve_class], is_met))[
        : max(FEWEST, np.sum(is_met == 0))
    ]
    counts = np.bincount(
        sums["reason_columns"][worst][sums["reason_exists"][worst] == 1], minlength=len(columns)
    )
    about = hers.subject.model_dump(exclude={"id"}) | {"seconds": hers.seconds, "traffic": hers.traffic}
    target = setup.outcome.name
    return ModelReport(
        **dict(hers.figures.completed(sums["sums"][:-1], **about)),
        description=hers.description,
        withheld=sums["sums"][-1],
        flags=flags,
        importance=importance,
        labels={own.name: own.label + f" ({own.unit})" * bool(own.unit) for own in columns},
        curves_of=f"the log-odds that {target} is “{hers.classes[hers.curve_class]}”"
        if hers.classes
        else target,
        curves=curves,
        reason_people=len(worst),
        reason_counts={own.name: count for own, count in zip(columns, counts.tolist(), strict=True)},
        samples=[read_notice(letter.encode(), code, "a sample letter") for letter in hers.letters],
    )


def _curve(column: ColumnPoints, logits: Floats) -> tuple[list[CurvePoint], float]:
    """From logits by (background row, point, member): the partial dependence, and how much the column moves
    a row's logit. That standard deviation is taken within each row, so interactions count too."""
    if not column.points:
        return [], 0.0
    people = [own.people for own in column.points]
    centred = logits - np.average(logits, axis=1, weights=people, keepdims=True)
    members = centred.mean(axis=0) * logits.shape[2]
    points = [
        CurvePoint(**dict(point), effect=own.mean(), spread=own.std())
        for point, own in zip(column.points, members, strict=True)
    ]
    return points, float(np.sqrt(np.average(centred.sum(axis=2) ** 2, axis=1, weights=people).mean()))


def _flags(
    column: ColumnPoints,
    curve: Sequence[CurvePoint],
    share: float,
    whole: float,
    goal_sign: int,
    is_contradicted: int,
) -> Iterator[str]:
    effects = np.array([own.effect for own in curve if own.is_ordered])

    def goes_against(sign: int) -> bool:
        if not (sign and len(effects)):
            return False
        fall = (np.maximum.accumulate(sign * effects) - sign * effects).max()
        return bool(fall > max(_WRONG_WAY_IN_RANGES * np.ptp(effects), _WRONG_WAY_IN_DEVIATIONS * whole))

    if is_contradicted:
        yield f"The training rows contradict `effect: {column.effect}`: the outcome goes the other way."
    if goes_against(_SIGNS.get(column.effect or "", 0)):
        yield f"Its curve contradicts `effect: {column.effect}`."
    if goes_against(goal_sign * _SIGNS.get(column.change, 0)):
        yield f"Its curve contradicts `change: {column.change}`: such a change can lead away from the goal."
    if share > _DOMINANT:
        yield f"It carries {share:.0%} of the model alone. Check that it is known before the outcome."
