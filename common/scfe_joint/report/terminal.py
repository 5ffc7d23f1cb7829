"""Results as text on standard output."""

import datetime
from collections.abc import Callable, Sequence
from functools import partial

from scfe_core.cli.console import show, show_table
from scfe_joint.report import formatting
from scfe_joint.result_types import (
    Attribution,
    Counterfactual,
    Explanation,
    Prediction,
    Prepared,
    StoredModel,
    Unanswered,
)

_METRICS = {"r2": "R²", "accuracy": "accuracy"}


def show_prepared(prepared: Prepared) -> None:
    kind = f"{prepared.kind}, {prepared.protection}"
    state, but = ("trained", ", but see the warning") if prepared.warnings else ("ready", "")
    plural = "s" * (len(prepared.warnings) > 1)
    show(f"Model {prepared.model} is {state} ({kind}, {prepared.seconds:.0f} s){but}{plural}.", "bold")
    show(
        f"{prepared.aligned:,} people are in both tables: {prepared.training_rows:,} were trained on "
        f"and {prepared.held_out_rows:,} held out. {prepared.synthetic_rows:,} synthetic rows were made."
    )
    measure, joint = _measure(prepared)
    if joint is not None:
        show(f"Held-out {measure}: {joint:.3f}")
    if prepared.score is not None and prepared.baseline is not None:
        show(f"Held-out accuracy: {prepared.score:.3f} (majority baseline {prepared.baseline:.3f})")
    if prepared.alice_alone is not None:
        show(f"Alice alone, without Bob's columns: {measure} {prepared.alice_alone:.3f}")
    if prepared.beats_guess is not None:
        show(f"By {measure}, the joint model is {_standing(prepared)}.")
    if prepared.absent_classes:
        show(formatting.untested(prepared.absent_classes))
    if prepared.score is None:
        show("No score was opened. That takes Bob's `allow_validation`, and one of his `max_validations`.")
        return
    scores = [
        f"{name} not scored (under 20 people, or no variation)"
        if own.score is None
        else f"{name} {_METRICS[own.metric]} {own.score:.2f}"
        for name, own in prepared.generator.items()
    ]
    show("How well the generator predicts Bob's columns, held out: " + ", ".join(scores))


def show_models(models: Sequence[StoredModel]) -> None:
    rows = []
    for own in models:
        measure, joint = _measure(own)
        score = _standing(own) if joint is None else f"{measure} {joint:.3f}"
        alone = "" if own.alice_alone is None else f"{measure} {own.alice_alone:.3f}"
        kind = f"{own.kind}, {own.protection}"
        rows.append(
            (own.model, own.created[:19], kind, f"{own.aligned:,}", score, alone, "current" * own.is_current)
        )
    show_table(["Model", "Begun (UTC)", "Kind", "People", "Held-out score", "Alice alone", ""], rows)


def _measure(model: Prepared | StoredModel) -> tuple[str, float | None]:
    """Classes are judged by AUC, since accuracy flatters any model of a rare outcome."""
    return ("R²", model.score) if model.metric == "r2" else ("AUC", model.auc)


def _standing(model: Prepared | StoredModel) -> str:
    if not model.beats_guess:
        return "not judged" if model.beats_guess is None else "no better than a guess"
    return f"better than a guess, {'and' if model.beats_alice_alone else 'but no'} better than Alice alone"


def show_predictions(lines: Sequence[Prediction | Unanswered]) -> None:
    rows = [
        {"ID": own.id} | ({"Error": own.error} if isinstance(own, Unanswered) else _cells(own))
        for own in lines
    ]
    names = "ID", "Prediction", "Decision", "Note", "Error"
    headers = [name for name in names if any(row.get(name) for row in rows)]
    show_table(headers, ([row.get(name, "") for name in headers] for row in rows))
    for source in dict.fromkeys(_source(own) for own in lines if isinstance(own, Prediction)):
        show(source, "dim")


def _cells(own: Prediction) -> dict[str, str]:
    return {
        "Prediction": formatting.outcome(own, digits=formatting.digits_for(own)),
        "Decision": own.decision or "",
        "Note": " ".join(own.warnings),
    }


def _source(answer: Prediction | Attribution) -> str:
    if answer.rows_as_of is None:
        return f"Model {answer.model}"
    age = datetime.datetime.now(datetime.UTC) - answer.rows_as_of
    old = f"{age.days:,} day{'s' * (age.days > 1)}" if age.days > 0 else "under a day"
    kind = "live" if getattr(answer, "live", False) else "stored"
    return f"Model {answer.model}, {kind} rows of {answer.rows_as_of:%Y-%m-%d %H:%M} UTC ({old} old)"


def show_unanswered(line: Unanswered) -> None:
    show(f"Person {line.id}: error: {line.error}", "red")


def show_explanation(explanation: Explanation) -> None:
    label, digits = explanation.caption(explanation.target).label, formatting.digits_for(explanation)
    predicted = outcome_of(explanation, explanation, digits)
    show(f"Person {explanation.id}: {label} is predicted to be {predicted}.", "bold")
    decision = f" Decision: {explanation.decision}." if explanation.decision else ""
    show(f"Goal: {formatting.goal_of(explanation, digits)}.{decision}")
    sureness = formatting.sureness(explanation)
    show_options(explanation, digits, partial(_change_lines, explanation), ("NO", "yes") if sureness else ())
    if explanation.undeclared:
        show("* Its owner has not declared this column with `change`, so a notice would not advise on it.")
    for name, own in explanation.summary.items():
        low, mean, high = (formatting.cell(value) for value in (own.min, own.mean, own.max))
        show(f"Where {name} changes, it becomes {mean} on average (from {low} to {high}).")
    for line in filter(None, (sureness, explanation.reason)):
        show(line)
    for warning in explanation.warnings:
        show(f"Warning: {warning}", "yellow")
    show(f"{_source(explanation)}, request {explanation.request}, {explanation.seconds:.1f} s", "dim")
    show()


def outcome_of(explanation: Explanation, result: Explanation | Counterfactual, digits: int) -> str:
    """The prediction of the `explanation` or of one of its options, in the reader's words and unit."""
    words = explanation.caption(explanation.target).words
    text = formatting.outcome(result, explanation.goal_class, digits, words)
    return formatting.with_unit(text, formatting.target_unit(explanation))


def show_options(
    explanation: Explanation, digits: int, changes: Callable[[Counterfactual], str], marks: Sequence[str]
) -> None:
    """`changes` words an option's changes. Any `marks` stand for not sure, and for sure."""
    if not (options := explanation.counterfactuals):
        return
    # Beside a bound on a chance, the likeliest class could read as an approval that it is not.
    label = explanation.goal_class if (explanation.goal_low, explanation.goal_high) != (None, None) else None
    words = explanation.caption(explanation.target).words
    heading = f'Chance of "{formatting.in_words(label, words)}"' if label else "Prediction"

    def result(option: Counterfactual) -> str:
        if label:
            return formatting.chance(formatting.measure(option, label), digits)
        return outcome_of(explanation, option, digits)

    rows = [
        (place, result(own), *([marks[own.sure]] if marks else []), changes(own))
        for place, own in enumerate(options, 1)
    ]
    show_table(["Option", heading, *(["Sure"] if marks else []), "Changes"], rows)
    if not options[0].reaches_goal:
        shortfall = formatting.shortfall(explanation, options[0], formatting.target_unit(explanation))
        show(f"This is the best that was found. {shortfall}")


def _change_lines(explanation: Explanation, option: Counterfactual) -> str:
    lines = []
    for name, change in option.changes.items():
        caption, holder = explanation.caption(name), "" if change.is_own else " (held by Bob)"
        mark = " *" * (name in explanation.undeclared)
        lines.append(f"{caption.label}: {formatting.change(change, caption)}{holder}{mark}")
    return "\n".join(lines)


def show_attribution(attribution: Attribution, peer: str) -> None:
    subject = f"the chance of {attribution.of_class}" if attribution.of_class else "the prediction"
    present = (
        "" if attribution.prediction is None else f", which is {formatting.number(attribution.prediction)}"
    )
    show(f"Person {attribution.id}: what each column adds to {subject}{present}", "bold")
    ordered = sorted(attribution.values.items(), key=lambda item: -abs(item[1]))
    rows = [*ordered, (f"(all of {peer}'s columns)", attribution.peer_total)]
    show_table(
        ["Column", "Shapley value"], [(name, "+" * (v > 0) + formatting.number(v, 3)) for name, v in rows]
    )
    show(f"{_source(attribution)}, request {attribution.request}", "dim")
    show()
