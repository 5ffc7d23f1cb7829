"""An opened notice as text on standard output."""

from functools import partial

from scfe_core.cli.console import show, show_table
from scfe_core.config.sections.decision_and_letter import built_in_texts
from scfe_joint.notice.result_types import GoalBounds, HeldFact, IssuedNotice, Notice, Side, yes_or_no
from scfe_joint.report import formatting
from scfe_joint.report.terminal import outcome_of, show_options
from scfe_joint.result_types import Counterfactual

_FLAGS = ("0", "false", "no", "n", "f", "1", "true", "yes", "y", "t")


def show_issued(issued: IssuedNotice) -> None:
    decision = f" ({issued.decision})" if issued.decision else ""
    show(f"Person {issued.id}{decision}: request {issued.request}, file {issued.file}")
    if issued.reasons:
        show(f"Reasons: {'; '.join(own.reason or own.label for own in issued.reasons)}")
    if issued.printed:
        show(f"Letter to post: {issued.printed}")
    if issued.code:
        show(f"No code from Bob opens this file. Give the person this one, separately: {issued.code}")
    for warning in issued.warnings:
        show(f"Warning: {warning}", "yellow")


def show_notice(notice: Notice) -> None:
    decided = notice.model_copy(update=dict(notice.decision_goal or ()))
    digits = max(map(formatting.digits_for, (notice, decided)))
    if notice.decision and notice.decision_goal:
        show(f"Person {notice.id}. Decision: {notice.decision}.", "bold")
        required = formatting.goal_of(decided, digits)
        show(f'{_standing(decided, digits)} "{notice.decision_if_met}" requires {required}.')
    else:
        show(f"Person {notice.id}: {_standing(notice, digits)}", "bold")
    if GoalBounds(**notice.model_dump(include=set(GoalBounds.model_fields))) != notice.decision_goal:
        show(f"Goal{' of the advice' * bool(notice.decision)}: {formatting.goal_of(notice, digits)}.")
    if notice.fell_back:
        show(f"Only the facts that {_holder(notice, 'alice')} holds were used.")
    if notice.reasons:
        show("\nThe main reasons, strongest first:")
    for place, fact in enumerate(notice.reasons, 1):
        said = fact.reason or f"{fact.group or fact.label}: {_value(notice, fact)}"
        said += f", {fact.compared} than for most people" if fact.compared and not fact.reason else ""
        show(f"{place}. {said} (held by {_holder(notice, fact.held_by)})")
    show()
    show_options(notice, digits, partial(_changes, notice), ("no", "yes"))
    if notice.counterfactuals:
        show("This is advice, not a promise.")
    if notice.reason:
        show(notice.reason)
    show()
    facts = [(f.group or f.label, _value(notice, f), _holder(notice, f.held_by)) for f in _lines(notice)]
    show_table(["Fact", "Value", "Held by"], facts)
    for side, holder in notice.holders.items():
        if holder.contact:
            show(f"\nTo correct a fact held by {_holder(notice, side)}:\n{holder.contact}")
    if notice.legal:
        show(f"\n{notice.legal}")
    show(f"\nModel {notice.model}, request {notice.request}, {notice.date}", "dim")
    show(built_in_texts("en")["fixed"]["code_warning"], "dim")


def _standing(notice: Notice, digits: int) -> str:
    """With the goal's class, and not the likeliest: "predicted to be good" would contradict a decline."""
    value = formatting.measure(notice, notice.goal_class)
    if notice.goal_class is None:
        return f"{notice.target_label} is predicted to be {outcome_of(notice, notice, digits)}."
    label = formatting.in_words(notice.goal_class, notice.caption(notice.target).words)
    return f'The chance that {notice.target_label} is "{label}" is {formatting.chance(value, digits)}.'


def _lines(notice: Notice) -> list[HeldFact]:
    """One fact for each line: a one-hot group is stood for by its first flag."""
    return [fact for fact in notice.facts if notice.line_of(fact)[0] is fact]


def _changes(notice: Notice, option: Counterfactual) -> str:
    return "\n".join(
        f"{fact.group or fact.label}: {_value(notice, fact)} → {_value(notice, fact, option)} "
        f"(held by {_holder(notice, fact.held_by)})"
        for fact in _lines(notice)
        if any(own.column in option.changes for own in notice.line_of(fact))
    )


def _value(notice: Notice, fact: HeldFact, option: Counterfactual | None = None) -> str:
    """The value on a fact's line, now or after an option."""
    changes = option.changes if option else {}
    cells = [
        (own, changes[own.column].to if own.column in changes else own.value) for own in notice.line_of(fact)
    ]
    if choices := [own.choice for own, cell in cells if own.group and formatting.is_set(cell)]:
        return ", ".join(choices)
    if any(cell is None for _, cell in cells):
        return "not on record"
    if fact.group:
        return "none of these"
    value = cells[0][1]
    if words := fact.words.get(text := formatting.cell(value)):
        return words
    if fact.is_state and value == fact.value:
        return f"special code {text}"
    if fact.is_flag and text.lower() in _FLAGS:
        return yes_or_no(value)
    if not isinstance(value, int | float):
        return text
    if fact.decimals and round(value, 2) == value:
        text = f"{value:.2f}"
    elif round(float(text), 8) != float(text):  # as in a computed ratio
        text = formatting.cell(float(f"{value:.6g}"))
    return formatting.with_unit(text, fact.unit)


def _holder(notice: Notice, side: Side) -> str:
    return notice.holders[side].name or side.title()
