"""A validation as sentences and tables, for the terminal and the model card alike."""

from collections.abc import Iterator

from scipy.stats import binom

from scfe_alice.validation.result_types import Figures, Validation
from scfe_core.cli.console import show, show_table
from scfe_joint.data.drift.stability_index import show_column_drift, verdict_on
from scfe_joint.report.formatting import number

_METRICS = {"auc": "AUC", "r2": "R²"}
Table = tuple[list[str], list[list[str]]]


def verdict(done: Validation) -> str:
    low, high = done.benchmark_gain_interval or done.gain_interval
    baseline = f"the score “{done.against}”" if done.against else "Alice's alone"
    if low > 0 or high < 0:
        return f"The joint model is {'better' if low > 0 else 'worse'} than {baseline}."
    return f"These people do not show that the joint model is better than {baseline}."


def sentences(done: Validation) -> Iterator[str]:
    metric, (low, high) = _METRICS[done.metric], done.gain_interval
    yield (
        f"On {done.people:,} {done.on.replace(' ', '-')} people, the {metric} is {done.joint:.3f} jointly "
        f"and {done.alice_alone:.3f} for Alice alone: a gain of {done.gain:+.3f} (95% interval {low:+.3f} to "
        f"{high:+.3f})."
    )
    if interval := done.benchmark_gain_interval:
        yield (
            f"For “{done.against}” it is {done.benchmark:.3f}: a gain of {done.benchmark_gain:+.3f} over it "
            f"(95% interval {interval[0]:+.3f} to {interval[1]:+.3f})."
        )
    if done.gini is not None:
        yield f"Gini {done.gini:.3f}, KS {done.ks:.3f}."
    if own := done.approvals:
        yield (
            f"At the goal “{done.goal}”, {own.rate:.1%} are approved. The outcome is bad for "
            f"{_share(own.bad_among_approved)} of them, for {_share(own.bad_among_declined)} of the "
            f"declined, and for {own.bad_rate:.1%} of all. Approval rates count no knock-out rule."
        )
    else:
        yield "There are no approval rates, since the config names no decision."
    if done.held_out and done.score_drift is not None:
        yield (
            f"On the held-out people it is {_score(done.held_out.joint)}. The score's stability index "
            f"against them is {done.score_drift:.3f}: {verdict_on(done.score_drift)}."
        )
    if done.approval_ratio is not None:
        yield f"By {done.by}, the lowest approval rate is {done.approval_ratio:.2f} times the highest."
    for group in done.groups:
        if group.members:
            yield f"The group {group.name} pools {', '.join(group.members)}."


def group_table(done: Validation) -> Table:
    def cells(own: Figures) -> list[str]:
        mean = "" if own.mean_prediction is None else number(own.mean_prediction, 3)
        rates = [own.approvals.rate, own.approvals.bad_among_approved] if own.approvals else []
        return [
            f"{own.people:,}",
            _score(own.joint),
            _score(own.benchmark if done.against else own.alice_alone),
            mean,
            *map(_share, rates),
        ]

    headers = [done.by or "", "People", _METRICS[done.metric], done.against or "Alice alone"]
    headers.append(f"Mean {predicted(done, *done.calibration)}" if len(done.calibration) == 1 else "")
    if not done.approvals:
        return headers, [[own.name, *cells(own)] for own in done.groups]
    rows = [
        [own.name, *cells(own), "none" if own.ratio is None else f"{own.ratio:.2f}"] for own in done.groups
    ]
    return [*headers, "Approved", "Bad among them", "Ratio"], rows


def predicted(done: Validation, name: str) -> str:
    """What the score with this name in `calibration` is."""
    return f"chance of “{name}”" if done.metric == "auc" else f"predicted {name}"


def calibration_table(done: Validation, name: str) -> Table:
    shown = _share if done.metric == "auc" else lambda value: number(value, 4)
    rows = [
        [f"{own.people:,}", shown(own.predicted), shown(own.observed), " to ".join(map(shown, own.interval))]
        for own in done.calibration[name]
    ]
    return ["People", "Predicted", "Observed", "95% interval"], rows


def calibration_sentence(done: Validation, name: str) -> str:
    bins = done.calibration[name]
    missed = sum(not own.interval[0] <= own.predicted <= own.interval[1] for own in bins)
    judged = "no more" if binom.sf(missed - 1, len(bins), 0.05) > 0.05 else "more"
    return (
        f"The {predicted(done, name)} lies outside the interval of what was observed in {missed} of "
        f"{len(bins)} bins. That is {judged} than chance would give if the model were well calibrated."
    )


def show_validation(done: Validation) -> None:
    show(verdict(done), "bold")
    for sentence in sentences(done):
        show(sentence)
    if done.groups:
        show()
        show_table(*group_table(done))
    for name in done.calibration:
        show(f"\nCalibration of the {predicted(done, name)}", "bold")
        show(calibration_sentence(done, name))
        show_table(*calibration_table(done, name))
    if done.column_drift:
        show("\nDrift of Alice's columns. Bob sees his with `scfe-bob drift`", "bold")
        show_column_drift(done.column_drift)
    show(f"\nModel {done.model}, request {done.request}, {done.seconds:.1f} s", "dim")


def _score(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"


def _share(value: float | None) -> str:
    return "none" if value is None else f"{value:.1%}"
