"""The model card: one page that a validator can file, from a validation or from a whole model report."""

import base64
import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from scfe_alice.model_report.results import CurvePoint, ModelReport
from scfe_alice.validation import summary
from scfe_alice.validation.model_description import Description
from scfe_alice.validation.results import Validation
from scfe_core.cli.console import show, show_table
from scfe_joint.data.drift.stability_index import verdict_on
from scfe_joint.notice.results import Notice
from scfe_joint.notice.terminal import show_notice
from scfe_joint.report.html_pages import write_page

_BLUE, _GREY = "#1f5fa8", "#767676"
_PLOTTED_CLASSES = 6


def write_card(done: Validation, about: Description, path: Path) -> None:
    report, setup = done if isinstance(done, ModelReport) else None, about.setup
    columns = [[own.name, "Alice", own.kind, about.rules[own.name]] for own in setup.alice]
    columns += [[own.name, "Bob", own.kind, "private to him"] for own in setup.bob]
    drift = [[name, f"{own:.3f}", verdict_on(own)] for name, own in (done.column_drift or {}).items()]
    reach = (
        max((abs(p.effect) + p.spread for own in report.curves.values() for p in own), default=0)
        if report
        else 0
    )
    write_page(
        Path(__file__).with_name("card.html.j2"),
        path,
        done=done,
        about=about,
        report=report,
        withheld=report and _withheld(report),
        wording=summary,
        columns=(["Column", "Held by", "Type", "Rule for advice"], columns),
        drift=(["Column", "Stability index", ""], drift),
        calibration=_calibration(done),
        groups=_groups(done) if done.groups else None,
        importance=report and _importance(report),
        curve_picture=lambda points: _curve(points, reach or 1),
        curve_table=_curve_table,
        letter=_letter,
    )


def show_report(report: ModelReport) -> None:
    summary.show_validation(report)
    show(_withheld(report), "yellow")
    show_table(*_importance(report))
    for flag in report.flags:
        show(f"Flag on `{flag.column}`: {flag.text}", "yellow")
    show(f"\n--report and --json also give the effect curves, and {len(report.samples)} sample letters.")


def _withheld(report: ModelReport) -> str:
    return bool(report.withheld) * (
        f"Bob withheld his columns for {report.withheld:,} of the people, who have opted out or been erased. "
        "They were scored with blanks, which understates the model. A report after `refresh` leaves them out."
    )


def _importance(report: ModelReport) -> summary.Table:
    his = {own.name for own in report.description.setup.bob}
    rows = [
        [
            report.labels[name],
            "Bob" if name in his else "Alice",
            f"{share:.1%}",
            str(report.reason_counts[name]),
        ]
        for name, share in report.importance.items()
    ]
    return [
        "Column",
        "Held by",
        "Importance",
        f"A reason for, of {report.reason_people} synthetic people",
    ], rows


def _curve_table(points: Sequence[CurvePoint]) -> summary.Table:
    digits = 2 if max(abs(own.effect) for own in points) < 100 else 0
    rows = [
        [own.label, f"{own.people:,}", f"{own.effect:+z,.{digits}f}", f"{own.spread:,.{digits}f}"]
        for own in points
    ]
    return ["Value", "People", "Effect", "Spread"], rows


def _curve(points: Sequence[CurvePoint], reach: float) -> str:
    """All curves share one scale, so that a weak column looks weak."""
    figure = Figure(figsize=(4.2, 2.6), layout="constrained")
    axes, effects = figure.add_subplot(ylim=(-1.1 * reach, 1.1 * reach)), [own.effect for own in points]
    axes.set_xlim(-0.5, len(points) - 0.5)
    axes.axhline(0, color=_GREY, linewidth=0.5)
    axes.errorbar(
        range(len(points)), effects, [own.spread for own in points], fmt="o", color=_BLUE, markersize=4
    )
    axes.plot([own.effect for own in points if own.is_ordered], color=_BLUE)
    labels = [own.label[:14] for own in points]
    axes.set_xticks(range(len(points)), labels, parse_math=False, rotation=45, ha="right", fontsize=8)
    return _picture(figure)


def _letter(notice: Notice) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        show_notice(notice)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _calibration(done: Validation) -> str:
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="Predicted", ylabel="Observed")
    lines, shown = [], list(done.calibration.items())[:_PLOTTED_CLASSES]
    for _, bins in shown:
        predicted = [own.predicted for own in bins]
        lines += axes.plot(predicted, [own.observed for own in bins], marker="o")
        low, high = np.transpose([own.interval for own in bins])
        axes.fill_between(predicted, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    ends = [own.predicted for _, bins in shown for own in bins]
    lines += axes.plot(*[[min(ends), max(ends)]] * 2, color=_GREY, linestyle="--", linewidth=1)
    for text in axes.legend(
        lines, [*(summary.predicted(done, name) for name, _ in shown), "perfect"]
    ).get_texts():
        text.set_parse_math(False)
    return _picture(figure)


def _groups(done: Validation) -> str:
    figure = Figure(figsize=(7, 1.2 + 0.35 * len(done.groups)), layout="constrained")
    panels = {"AUC" if done.metric == "auc" else "R²": [own.joint or 0 for own in done.groups]}
    if done.approvals:
        panels["Approved, %"] = [100 * own.approvals.rate for own in done.groups if own.approvals]
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        axes.barh(range(len(values)), values, color=_BLUE)
        axes.set_title(title)
    row[0].set_yticks(range(len(done.groups)), [own.name[:30] for own in done.groups], parse_math=False)
    row[0].invert_yaxis()
    return _picture(figure)


def _picture(figure: Figure) -> str:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"
