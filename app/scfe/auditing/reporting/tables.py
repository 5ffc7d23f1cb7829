"""An audit as sections with one table each, which the terminal and the page share."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scfe.auditing.attacker.attacked_people_and_columns import PEER
from scfe.auditing.result_types import Audit, ChosenInput, Copying, Estimate, Figure, Settings, most_exposed
from scfe_core.cli.console import show, show_table
from scfe_joint.report.html_pages import write_page

_COLUMNS = {"alice": "Alice's", "bob": "Bob's", "all": "All"}
_TRACES = {
    "error": "The prediction's error",
    "bends": "Bends along Bob's columns",
    "landmarks": "Bob's stored landmarks",
}
_AUC = "AUC (a guess has 0.50)"
_LEGEND = (
    "R² is 0 for a blind guess and 1 for exact recovery; brackets hold its 95% interval. The baseline is "
    "what the attacker could guess anyway. The control is the same attack on people who were not trained on. "
    "Each attack is shown on its most exposed column, and a star marks the audited settings. "
    '"4 sparse, direction" stands for four explanations of one person, from sparse candidates, with the '
    "peer's reveal level at direction."
)


class Row(NamedTuple):
    cells: list[str]
    figure: Figure | None = None
    """For the page to draw."""


class Section(NamedTuple):
    title: str
    headers: list[str]
    rows: list[Row]
    every_column: Sequence[Row] = ()
    """Where `rows` has only each attack's most exposed column."""


def show_audit(audit: Audit) -> None:
    show(f"Audit of the {audit.settings.kind} model {audit.model}", "bold")
    show(_LEGEND)
    for section in _sections(audit).values():
        show(f"\n{section.title}", "bold")
        show_table(section.headers, [row.cells for row in section.rows])
    show("\nFindings", "bold")
    for finding in audit.findings:
        show(f"- {finding}")
    show(f"\n{_caveat(audit)}", "dim")


def write_audit(audit: Audit, path: Path) -> None:
    template = Path(__file__).with_name("audit.html.j2")
    write_page(template, path, audit=audit, legend=_LEGEND, caveat=_caveat(audit), sections=_sections(audit))


def _caveat(audit: Audit) -> str:
    agreeing = audit.checked.answers - audit.checked.differing
    left_out = f" Not audited: {', '.join(audit.unaudited)}." if audit.unaudited else ""
    if not audit.settings.has_helper:
        left_out += " The nodes ran with a helper, so the messages that replace it were not attacked."
    return (
        f"{agreeing} of {audit.checked.answers} answers from the real nodes agree with the clear twin, which "
        f"gave the rest.{left_out} These attacks follow the protocol, and are a floor: a stronger learner, "
        "more known people or an altered program may learn more."
    )


def _sections(audit: Audit) -> dict[str, Section]:
    guesses = partial(_guesses, audit.settings)
    hers, his = ([f for f in audit.answers if f.attacker == side] for side in ("alice", "bob"))
    sections = {
        "chosen_inputs": Section(
            "What a party learns by choosing its table, config and state",
            ["Attack", "Metric", "Baseline", "Without consent", "With one consent"],
            list(map(_chosen_input_row, audit.chosen_inputs)),
        ),
        "training": guesses("What training messages give away", audit.recovery),
        "alices_answers": guesses("What answers tell Alice about Bob's columns", hers, "questions"),
        "bobs_answers": guesses("What answers tell Bob about Alice's columns and outcome", his, "questions"),
        "notices": guesses("What notices tell either party beyond what is released", audit.notices),
        "inference": guesses("What Bob's synthetic rows would tell Alice", audit.inference, "rows"),
        "membership": Section(
            "Whether the model tells who was trained on",
            ["From", _AUC, "Control", "Named at 1% false alarms"],
            [
                Row([_TRACES[own.trace], _interval(own.auc), _interval(own.control), f"{own.found:.1%}"])
                for own in audit.membership
            ],
        ),
        "copying": Section(
            "Whether a near synthetic row tells who was trained on",
            ["Columns", _AUC, "Control", "Distance, trained on / held out", "Copies, likewise"],
            list(map(_copying_row, audit.copying)),
        ),
    }
    return {name: section for name, section in sections.items() if section.rows}


def _guesses(settings: Settings, title: str, figures: Iterable[Figure], unit: str = "") -> Section:
    """A row for each attack and column. With a `unit`, its last cell has the scores from fewer of those."""
    attacks: dict[object, dict[str, list[Figure]]] = {}
    for figure in figures:
        attacks.setdefault(_kind(figure), {}).setdefault(figure.column, []).append(figure)
    rows, worst = [], []
    for columns in attacks.values():
        worst.append(most_exposed(series[-1] for series in columns.values()))
        for *fewer, last in columns.values():
            cells = [_label(last) + " *" * _is_configured(last, settings), last.column]
            cells += [f"{last.baseline.value:z.2f}", _interval(last.score), f"{last.control.value:z.2f}"]
            if unit:
                cells.append("; ".join(f"{own.amount:,}: {own.score.value:z.2f}" for own in fewer))
            rows.append(Row(cells, last))
    headers = ["From", "Column", "Baseline", "R²", "Control", *([f"With fewer {unit}"] if unit else [])]
    return Section(title, headers, [row for row in rows if row.figure in worst], rows)


def _kind(figure: Figure) -> tuple[str | None, ...]:
    return figure.source, figure.attacker, figure.protection, figure.candidates, figure.reveal, figure.release


def _label(figure: Figure) -> str:
    match figure.source:
        case "activations" | "gradients":
            messages = figure.source if figure.protection == "plain" else "messages"
            return f"{figure.protection} {messages}, at {figure.attacker.title()}"
        case "explanation":
            return f"{figure.amount} {figure.candidates}, {figure.reveal}"
        case "notice":
            return f"notice with {figure.release}, at {figure.attacker.title()}"
        case "svr" | "trees":
            return f"{'SVR' if figure.source == 'svr' else 'trees'}, {figure.amount:,} rows"
    return f"1 {figure.source}"


def _is_configured(figure: Figure, settings: Settings) -> bool:
    match figure.source:
        case "explanation":
            level = settings.reveal[PEER[figure.attacker]]
            is_chosen = (figure.candidates, figure.reveal) == (settings.candidates, level)
            return is_chosen and settings.allow_open_explanations
        case "attribution":
            return settings.allow_attributions
        case "prediction" | "decision" | "notice":
            return settings.release == (figure.release or figure.source)
    return figure.protection == settings.protection


def _interval(estimate: Estimate) -> str:
    return f"{estimate.value:z.2f} [{estimate.low:z.2f}, {estimate.high:z.2f}]"


def _chosen_input_row(own: ChosenInput) -> Row:
    without, metric = own.without_consent, "R²" if own.metric == "r2" else "accuracy"
    with_consent = _interval(own.with_consent.score) if own.with_consent else ""
    return Row([own.title, metric, f"{without.baseline.value:z.2f}", _interval(without.score), with_consent])


def _copying_row(own: Copying) -> Row:
    distances = f"{own.training_distance:.3f} / {own.held_out_distance:.3f}"
    copies = f"{own.training_copies:.1%} / {own.held_out_copies:.1%}"
    return Row([_COLUMNS[own.columns], _interval(own.auc), _interval(own.control), distances, copies])
