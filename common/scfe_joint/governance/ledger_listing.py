"""`ledger`: what a data party released or refused, as lines of text or of JSON."""

import datetime
import json
from collections.abc import Sequence

from scfe_core.cli.console import show, tell
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import InputError
from scfe_core.state.database.transactions import in_batches
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records

_PAGE = 5000
_HEADERS = ("Time (UTC)", "To", "Action", "Outcome", "Model", "Request", "ID", "Detail")


def show_ledger(
    config: DataPartyConfig, ids: Sequence[str] | None, since: str | None, *, as_json: bool
) -> None:
    first_day, records = _day(since), Records.if_in_use(config)
    is_first = True
    for entries in in_batches(Ledger(records).stream(first_day, ids or None) if records else (), _PAGE):
        if as_json:
            print("\n".join(json.dumps(entry.model_dump()) for entry in entries))
        else:
            # One line for each entry at any width, for grep; a table would fold the long ones.
            rows = [_HEADERS, *map(_cells, entries)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            show("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows[not is_first :]))
        is_first = False
    if is_first:
        held = Ledger(records).count() if records else 0
        tell(
            f"No entry of the {held:,} in the ledger matches."
            if held
            else f"{config.state} holds no entries."
        )


def _day(text: str | None) -> str:
    try:
        return datetime.date.fromisoformat(text).isoformat() if text is not None else ""
    except ValueError:
        raise InputError("--since should be a date such as 2025-01-31") from None


def _cells(entry: Entry) -> tuple[str, ...]:
    """A refusal's text comes from a peer, and a line break in it could pass for another entry."""
    time = entry.time[:19].replace("T", " ")
    cells = (
        time,
        entry.peer,
        entry.action,
        entry.outcome,
        entry.model,
        entry.request,
        entry.id,
        ", ".join(filter(None, (entry.detail, f"told {json.dumps(entry.told)}" * bool(entry.told)))),
    )
    return tuple(" ".join((cell or "-").split()) for cell in cells)
