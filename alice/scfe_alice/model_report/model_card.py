"""The model card: one page that a validator can file, from a validation or from a whole model report."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from scfe_alice.model_report.model_description import Description
from scfe_alice.model_report.report_types import CurvePoint, ModelReport
from scfe_alice.validation import summary_text
from scfe_alice.validation.result_types import Validation
from scfe_core.cli.console import printable, show, show_table
from scfe_joint.data.drift.stability_index import verdict_on
from scfe_joint.notice.result_types import Notice
from scfe_joint.notice.terminal import show_notice
from scfe_joint.report.html_pages import write_page
from scfe_joint.report.plotting import COLOURS, GREY, data_url, label, new_figure, plot_style

_PLOTTED_CLASSES = 6


def write_card(done: Validation, about: Description, path: Path) -> None:
    report, setup = done if isinstance(done, ModelReport) else None, about.setup
    columns = [[own.name, "Alice", own.kind, about.rules[own.name]] for own in setup.alice]
    columns += [[own.name, "Bob", own.kind, "private to him"] for own in setup.bob]
    drift = [[name, f"{own:.3f}", verdict_on(own)] for name, own in (done.column_drift or {}).items()]
    with plot_style():
        calibration, groups = _calibration(done), _groups(done) if done.groups else None
        curves = _curves(report.curves) if report else {}
    write_page(
        Path(__file__).with_name("card.html.j2"),
        path,
        done=done,
        about=about,
        report=report,
        withheld=report and _withheld(report),
        wording=summary_text,
        columns=(["Column", "Held by", "Type", "Rule for advice"], columns),
        drift=(["Column", "Stability index", ""], drift),
        calibration=calibration,
        groups=groups,
        importance=report and _importance(report),
        curves=curves,
        curve_table=_curve_table,
        letter=_letter,
    )


def show_report(report: ModelReport) -> None:
    summary_text.show_validation(report)
    show(_withheld(report), "yellow")
    show_table(*_importance(report))
    for flag in report.flags:
        show(f"Flag on `{flag.column}`: {flag.text}", "yellow")
    show(f"\n--report and --json also give the effect curves, and {len(report.samples)} sample letters.")


def _withheld(report: ModelReport) -> str:
    return bool(report.withheld) * (
        f"Bob withheld his columns for {report.withheld:,} of the people. They have opted out, "
        "been erased, or have a row that the model cannot use. "
        "They were scored with blanks, which understates the model. A report after `refresh` leaves out "
        "those who have opted out or been erased."
    )


def _importance(report: ModelReport) -> summary_text.Table:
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


def _curve_table(points: Sequence[CurvePoint]) -> summary_text.Table:
    digits = 2 if max(abs(own.effect) for own in points) < 100 else 0
    rows = [
        [own.label, f"{own.people:,}", f"{own.effect:+z,.{digits}f}", f"{own.spread:,.{digits}f}"]
        for own in points
    ]
    return ["Value", "People", "Effect", "Spread"], rows


def _curves(curves: Mapping[str, Sequence[CurvePoint]]) -> dict[str, str]:
    """All curves share one scale, so that a weak column looks weak."""
    reach = 1.1 * max((abs(own.effect) + own.spread for own in chain(*curves.values())), default=0) or 1
    pictures = {}
    for name, points in curves.items():
        figure, (axes,) = new_figure(1, 1, 2.6, 4.8)
        places, effects = range(len(points)), [own.effect for own in points]
        axes.set(xlim=(-0.5, max(len(points), 1) - 0.5), ylim=(-reach, reach))
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.errorbar(
            places, effects, [own.spread for own in points], fmt="o", color=COLOURS[0], markersize=4
        )
        axes.plot([own.effect for own in points if own.is_ordered], color=COLOURS[0])
        axes.set_xticks(places, [label(own.label) for own in points], rotation=45, ha="right", fontsize=8)
        pictures[name] = data_url(figure)
    return pictures


def _letter(notice: Notice) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        show_notice(notice)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _calibration(done: Validation) -> str:
    figure, (axes,) = new_figure(1, 1, 4, 5)
    axes.set(xlabel="Predicted", ylabel="Observed")
    lines, shown = [], list(done.calibration.items())[:_PLOTTED_CLASSES]
    for _, bins in shown:
        predicted = [own.predicted for own in bins]
        lines += axes.plot(predicted, [own.observed for own in bins], marker="o")
        low, high = np.transpose([own.interval for own in bins])
        axes.fill_between(predicted, low, high, color=lines[-1].get_color(), alpha=0.15, linewidth=0)
    ends = [own.predicted for _, bins in shown for own in bins]
    lines += axes.plot(*[[min(ends), max(ends)]] * 2, color=GREY, linestyle="--", linewidth=1)
    axes.legend(lines, [*(printable(summary_text.predicted(done, name)) for name, _ in shown), "perfect"])
    return data_url(figure)


def _groups(done: Validation) -> str:
    panels = {"AUC" if done.metric == "auc" else "R²": [own.joint or 0 for own in done.groups]}
    if done.approvals:
        panels["Approved, %"] = [100 * own.approvals.rate for own in done.groups if own.approvals]
    figure, row = new_figure(1, len(panels), 1.2 + 0.35 * len(done.groups))
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        axes.barh(
            range(len(values)), values, color=COLOURS[0], tick_label=[label(g.name) for g in done.groups]
        )
        axes.set_title(title)
        axes.invert_yaxis()
    return data_url(figure)
