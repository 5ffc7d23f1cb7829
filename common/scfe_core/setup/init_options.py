"""The options of `init`, in groups. Those about a table are named after its `data` settings."""

from pathlib import Path
from typing import Annotated

import typer

Text = str | None
Texts = list[str] | None
Names = Annotated[Text, typer.Option(metavar="COL,COL", help="For a file without a header.")]


def listening(
    address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where peers reach this node. It goes on the card.")
    ],
    listen: Annotated[Text, typer.Option(metavar="HOST:PORT", help="By default, the address.")] = None,
) -> None: ...


def data_source(
    id_name: Annotated[
        list[str], typer.Option("--id", metavar="COL", help="The ID column. Repeat it for an ID of several.")
    ],
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="This party's table: CSV, .xlsx or Parquet.")
    ] = None,
    url: Annotated[
        Text, typer.Option("--url", metavar="URL", help="Or a database: postgresql+psycopg://USER@HOST/NAME.")
    ] = None,
    table: Annotated[Text, typer.Option(metavar="NAME", help="Its table or view.")] = None,
    query: Annotated[Text, typer.Option(metavar="SQL", help="The rows to train on.")] = None,
    password_env: Annotated[
        Text, typer.Option(metavar="NAME", help="The environment variable with its password.")
    ] = None,
    password_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Or a file with it.")] = None,
) -> None: ...


def partner(
    no_helper: Annotated[
        bool, typer.Option("--no-helper", help="Alice and Bob compute alone: slower, but no third party.")
    ] = False,
    link: Annotated[
        bool, typer.Option("--link", help="Match by names, birth dates and contact details: no ID is shared.")
    ] = False,
    country: Annotated[
        Text, typer.Option(metavar="CODE", help="Of the telephone numbers for --link, such as NL.")
    ] = None,
    matched_ids: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The shared IDs, if another PSI engine found them.")
    ] = None,
    max_peer_rows: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most rows that your partner may match. A terminal asks for it."),
    ] = None,
) -> None: ...


def letter(
    letter_name: Annotated[
        Text, typer.Option(metavar="TEXT", help="Your organisation's name, as a notice gives it.")
    ] = None,
    letter_contact: Annotated[
        Text, typer.Option(metavar="TEXT", help="Where a person can have a fact corrected.")
    ] = None,
) -> None: ...


def column_rules(
    may: Annotated[
        Texts,
        typer.Option(
            metavar="COL=CHANGE",
            help="A column on which notices may advise: increase, decrease or any. May be repeated.",
        ),
    ] = None,
    types: Annotated[
        Texts,
        typer.Option(
            "--type", metavar="COL=TYPE", help="number, integer, category, date or ignore. May be repeated."
        ),
    ] = None,
) -> None: ...


def file_format(
    separator: Annotated[
        Text, typer.Option(metavar="CHAR", help="Between cells: a character, `tab` or `space`.")
    ] = None,
    decimal: Annotated[Text, typer.Option(metavar="CHAR", help="The decimal mark: point or comma.")] = None,
    encoding: Annotated[Text, typer.Option(metavar="NAME", help="Such as cp1252. By default, UTF-8.")] = None,
    names: Names = None,
    header_line: Annotated[int | None, typer.Option(metavar="N", help="The line with the header.")] = None,
    missing: Annotated[
        Texts, typer.Option(metavar="TEXT", help="A marker of a missing value. May be repeated.")
    ] = None,
    date_format: Annotated[Text, typer.Option(metavar="PATTERN", help="Such as %d/%m/%Y.")] = None,
    sheet: Annotated[Text, typer.Option(metavar="NAME", help="Of a workbook. By default, the first.")] = None,
) -> None: ...


DATA_PARTY = (data_source, partner, letter, column_rules, file_format)
