"""Answers as one table, in a CSV file that a spreadsheet can open without running anything."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from scfe_core.errors import InputError
from scfe_core.state.atomic_files import write_atomically
from scfe_joint.result_types import Explanation, Prediction, Unanswered

_FORMULA = re.compile(r'(^|[;\t\n])(?=[\s"]*[=+\-@])')
"""Also after a semicolon, which starts a cell where a spreadsheet takes that for the separator."""
_LEFT_OUT = {"probabilities", "counterfactuals", "summary", "captions", "traffic", "seconds"}


def check_csv_path(path: Path, *inputs: Path | None) -> None:
    """For use before the answers are paid for."""
    if not path.parent.is_dir() or path.is_dir() or path.suffix.lower() != ".csv":
        raise InputError(f"cannot write a table to {path}", "name a .csv file in a folder that exists")
    if path.exists() and any(own and own.exists() and path.samefile(own) for own in inputs):
        raise InputError(f"{path} is one of the inputs", "choose another name")


def write_csv(lines: Sequence[Prediction | Unanswered], path: Path) -> None:
    """A row for each ID, or for an explanation, for each change of each option."""
    rows = [row for line in lines for row in _rows(line)]
    names = [
        *dict.fromkeys(name for row in rows for name in row if name not in ("error", "code")),
        "error",
        "code",
    ]
    write_rows(names, ([row.get(name) for name in names] for row in rows), path)


def write_rows(names: Sequence[str], rows: Iterable[Iterable[object]], path: Path) -> None:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in (names, *rows))
    write_atomically(path, text.getvalue().encode("utf-8-sig"))


def _rows(line: Prediction | Unanswered) -> Iterator[dict[str, Any]]:
    row = line.model_dump(mode="json", exclude=_LEFT_OUT)
    if isinstance(line, Prediction):
        row |= {"warnings": " ".join(line.warnings)} | _chances("probability", line.probabilities)
    if "reasons" in row:
        row["reasons"] = "; ".join(own["reason"] or own["label"] for own in row["reasons"] or ())
    options = line.counterfactuals if isinstance(line, Explanation) else ()
    if not options:
        yield row
    for number, option in enumerate(options, 1):
        about = {"option": number, "option_prediction": option.prediction, "sure": option.sure}
        about |= _chances("option_probability", option.probabilities)
        for name, change in option.changes.items():
            moved = {"column": name, "from": change.from_, "to": change.to, "direction": change.direction}
            yield row | about | moved


def _chances(prefix: str, probabilities: dict[str, float] | None) -> dict[str, float]:
    return {f"{prefix}:{label}": chance for label, chance in (probabilities or {}).items()}


def _as_text(cell: object) -> object:
    """An apostrophe keeps a text from being taken for a formula."""
    return _FORMULA.sub(r"\1'", cell) if isinstance(cell, str) else cell
