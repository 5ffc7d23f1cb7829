"""Arguments that several commands share, so that they are named and explained alike."""

import csv
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

OptionGroup = Callable[..., None]
"""A function whose parameters declare some options. It is never called."""

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="This party's YAML config.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
OlderModel = Annotated[
    str | None,
    typer.Option("--model", metavar="MODEL", help="Use this model, not the current or newest one."),
]
Ids = Annotated[list[str] | None, typer.Option("--id", metavar="ID", help="A person. May be repeated.")]
IdsFile = Annotated[
    Path | None,
    typer.Option("--ids-file", metavar="FILE", help="One ID a line, or a table with an ID column."),
]
OfClass = Annotated[
    str | None, typer.Option("--class", metavar="CLASS", help="By default, the predicted class.")
]
ReportFile = Annotated[
    Path | None, typer.Option("--report", metavar="FILE.html", help="Also write a self-contained HTML page.")
]


def listed(text: str) -> list[str]:
    """The names in `COL,COL`. As in a CSV header, one with a comma goes in double quotes."""
    return next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))


def with_options(*groups: OptionGroup) -> Callable[[Any], Any]:
    """Gives a command the options of these groups, which it receives as `**options`."""

    def decorate(command: Any) -> Any:
        parameters = [  # typer reads a command's options from its signature
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for function in (command, *groups)
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate
