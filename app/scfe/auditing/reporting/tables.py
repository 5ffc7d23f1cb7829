"""An audit on the terminal and as a page."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from scfe.auditing.attacker.targets import PEER
from scfe.auditing.results import (
    Audit,
    ChosenInput,
    Copying,
    Estimate,
    Figure,
    Membership,
    Settings,
    most_exposed,
)
from scfe_core.cli.console import show, show_table
from scfe_joint.report.html_pages import write_page

_COLUMNS = {"alice": "Alice's", "bob": "Bob's", "all": "All"}
_COPYING_HEADERS = ("Columns", "AUC", "Control", "Distance, trained on / held out", "Copies, likewise")
_TRACES = {
    "error": "The prediction's error",
    "bends": "Bends along Bob's columns",
    "landmarks": "Bob's stored landmarks",
}
_MEMBERSHIP_HEADERS = ("From", "AUC", "Control", "Named at 1% false alarms")
_CHOSEN_HEADERS = ("Attack", "Metric", "Baseline", "Without consent", "With one consent")
_LEGEND = (
    "R² is 0 for a blind guess and 1 for exact recovery; brackets hold its 95% interval. The baseline "
    "is what the attacker could guess anyway. The control is the same attack on people who were not "
    'trained on. A star marks this rehearsal\'s own settings. "4 sparse, direction" stands for four '
    "explanations of one person, from sparse candidates, with the peer's reveal level at direction."
)


class Line(NamedTuple):
    """One attack on one column, as the number of rows or questions grows."""

    label: str
    is_configured: bool
    figures: list[Figure]

    @property
    def last(self) -> Figure:
        return self.figures[-1]

    @property
    def growth(self) -> str:
        return "; ".join(f"{f.amount:,}: {f.score.value:z.2f}" for f in self.figures[:-1])


class Section(NamedTuple):
    title: str
    method: str
    fewer: str
    """The heading of the scores with fewer rows or questions."""
    lines: list[Line]

    @property
    def worst(self) -> list[Line]:
        """Each attack's most exposed column."""
        kinds = dict.fromkeys(_kind(line.last) for line in self.lines)
        worst = [most_exposed(own.last for own in self.lines if _kind(own.last) == kind) for kind in kinds]
        return [line for figure in worst for line in self.lines if line.last is figure]


def show_audit(audit: Audit) -> None:
    show(f"Audit of the {audit.settings.kind} model {audit.model}", "bold")
    show(_LEGEND)
    if audit.chosen_inputs:
        show("\nWhat a party learns by choosing its table, config and state", "bold")
        show_table(_CHOSEN_HEADERS, map(_chosen_cells, audit.chosen_inputs))
    for section in _sections(audit):
        show(f"\n{section.title}", "bold")
        rows = [
            [
                line.label + " *" * line.is_configured,
                line.last.column,
                f"{line.last.baseline.value:z.2f}",
                _interval(line.last.score),
                f"{line.last.control.value:z.2f}",
                line.growth,
            ]
            for line in section.worst
        ]
        headers = ["From", "Most exposed", "Baseline", "R²", "Control", section.fewer]
        shown = len(headers) if section.fewer else -1
        show_table(headers[:shown], [row[:shown] for row in rows])
    show("\nMembership: does the model betray who was trained on? A guess has AUC 0.50.", "bold")
    show_table(_MEMBERSHIP_HEADERS, map(_membership_cells, audit.membership))
    show("\nCopying: does a near synthetic row betray who was trained on? A guess has AUC 0.50.", "bold")
    show_table(_COPYING_HEADERS, map(_copying_cells, audit.copying))
    show("\nFindings", "bold")
    for finding in audit.findings:
        show(f"- {finding}")
    show(f"\n{_caveat(audit)}", "dim")


def write_report(audit: Audit, path: Path) -> None:
    write_page(
        Path(__file__).with_name("audit.html.j2"),
        path,
        audit=audit,
        legend=_LEGEND,
        caveat=_caveat(audit),
        sections=_sections(audit),
        membership_headers=_MEMBERSHIP_HEADERS,
        membership=[_membership_cells(membership) for membership in audit.membership],
        copying_headers=_COPYING_HEADERS,
        copying=[_copying_cells(copying) for copying in audit.copying],
        chosen_headers=_CHOSEN_HEADERS,
        chosen=[_chosen_cells(own) for own in audit.chosen_inputs],
        interval=_interval,
    )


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


def _sections(audit: Audit) -> list[Section]:
    asked = (
        f"Alice asks about {audit.people:,} people. The attacker knows the peer's true columns for "
        f"{audit.known:,} of them at a time, and guesses them for the rest. An explanation has up to "
        f"{audit.settings.k} options, and each question about a person has another goal."
    )
    hers, his = ([f for f in audit.answers if f.attacker == side] for side in ("alice", "bob"))
    sections = [
        Section(
            "What training messages give away",
            "The real nodes train this kind of model sealed, and a deep one plain. Alice attacks Bob's "
            "columns with all that he sends her about each person, and Bob attacks her outcome.",
            "",
            _lines(audit.recovery, audit.settings),
        ),
        Section(
            "What answers tell Alice about Bob's columns",
            f"{asked} Every answer but a decision includes the person's prediction.",
            "With fewer questions",
            _lines(hers, audit.settings),
        ),
        Section(
            "What answers tell Bob about Alice's columns and outcome",
            "Bob attacks his halves of the same answers, in the same way.",
            "With fewer questions",
            _lines(his, audit.settings),
        ),
        Section(
            "What notices tell either party beyond what is released",
            f"The real nodes write notices on the goal {audit.settings.goal}, and each party attacks all "
            "that it gets. Alice's baseline includes the prediction or the decision, and Bob's is his own "
            f"columns. These are fewer people, so the baselines are rougher than above. {_recorded(audit)}",
            "",
            _lines(audit.notices, audit.settings),
        ),
        Section(
            "What Bob's synthetic rows would tell Alice",
            "She fits a learner to revealed synthetic rows, and applies it to her real ones: the paper's "
            "support vector regression, and tree ensembles. She knows none of Bob's real values.",
            "With fewer rows",
            _lines(audit.inference, audit.settings),
        ),
    ]
    return [section for section in sections if section.lines]


def _recorded(audit: Audit) -> str:
    return " ".join(
        f"Under release: {own.release}, in {own.people} notices, the numbers that depend on the person were "
        f"{own.telling['alice']:,} in Alice's {own.bytes['alice'] / 1e6:,.0f} MB a notice, and "
        f"{own.telling['bob']:,} in Bob's {own.bytes['bob'] / 1e6:,.0f} MB."
        for own in audit.recordings
    )


def _lines(figures: Iterable[Figure], settings: Settings) -> list[Line]:
    series: dict[object, list[Figure]] = {}
    for f in figures:
        series.setdefault((_kind(f), f.column), []).append(f)
    return [Line(_label(own[-1]), _is_configured(own[-1], settings), own) for own in series.values()]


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


def _chosen_cells(own: ChosenInput) -> list[str]:
    without, metric = own.without_consent, "R²" if own.metric == "r2" else "accuracy"
    with_consent = _interval(own.with_consent.score) if own.with_consent else ""
    return [own.title, metric, f"{without.baseline.value:z.2f}", _interval(without.score), with_consent]


def _membership_cells(own: Membership) -> list[str]:
    return [_TRACES[own.trace], _interval(own.auc), _interval(own.control), f"{own.found:.1%}"]


def _copying_cells(copying: Copying) -> list[str]:
    return [
        _COLUMNS[copying.columns],
        _interval(copying.auc),
        _interval(copying.control),
        f"{copying.training_distance:.3f} / {copying.held_out_distance:.3f}",
        f"{copying.training_copies:.1%} / {copying.held_out_copies:.1%}",
    ]
