"""The commands for the person's side of a notice. Each imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated

import typer

from scfe_core.cli.console import show, show_json, tell
from scfe_core.cli.options import AsJson, ReportFile
from scfe_core.errors import InputError

app = typer.Typer()


@app.command("open")
def open_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A notice or a model report from Alice.")],
    code: Annotated[
        str | None,
        typer.Option("--code", metavar="CODE", help="The code from Bob. Left out, it is asked for."),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            "--without", metavar="COL", help="Show only the options that leave this column alone. Repeatable."
        ),
    ] = None,
    as_json: AsJson = False,
    report: ReportFile = None,
) -> None:
    """Read a notice with the person's code, or a model report with its own. --report is its model card."""
    from scfe.notice_api import is_report, open_notice, open_report
    from scfe_joint.notice.terminal import show_notice

    is_model_report = is_report(file)
    if without if is_model_report else report:
        raise InputError("--without is for a notice, and --report for a model report")
    code = typer.prompt("Code", err=True) if code is None else code
    if not is_model_report:
        (show_json if as_json else show_notice)(open_notice(file, code).without(*without or ()))
        return
    from scfe_alice.model_report.model_card import show_report, write_card

    opened = open_report(file, code)
    (show_json if as_json else show_report)(opened)
    if report:
        write_card(opened, opened.description, report)


@app.command()
def viewer(file: Annotated[Path, typer.Argument(metavar="FILE.html", help="Where to write it.")]) -> None:
    """Write the one page that opens any notice in a browser, offline, and print its SHA-256."""
    from scfe.notice_api import write_viewer

    show(f"{write_viewer(file)}  {file}")
    tell("Wrote the viewer. The page sees the code, so it should reach the person from Bob, not from Alice.")
