"""Dates as people write them. A time of day is dropped, and the order of day and month is never guessed."""

import datetime
import re
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from scfe_core.tables.table import EPOCH, Notation
from scfe_core.tables.text_grid import Cells, Grid, RowError, matches
from scfe_core.type_aliases import Floats

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTH_OF = {name[:length]: at for at, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)}
_TIME = r"(?i)(?:T|,? )\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?$"
_PART = r"(\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?"
_DATE = r"(?:[-/., ] ?)".join([_PART] * 3)
_YEAR = r"(?:19|20)\d\d"
_RESPELLINGS = (
    (r"^(\d{4})(\d\d)(\d\d)T\d{4}(?:\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d(?:\d\d)?)?$", r"\1-\2-\3"),
    (r"^(\d\d?)([A-Za-z]{3})(\d{4}|\d\d)(?::\d\d:\d\d(?::[\d.]+)?)?$", r"\1-\2-\3"),  # SAS and Stata
    (_TIME, ""),
    (rf"^({_YEAR})[-/](\d\d|[A-Za-z]{{3,9}})$", r"\1-\2-01"),  # a month stands for its first day
    (rf"^(?:(\d\d?)[-/]|([A-Za-z]{{3,9}})[-/., ] ?)({_YEAR})$", r"\3-\1\2-01"),
)
_STRAY_DATES = 3
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def read_dates(
    grid: Grid, cells: Cells, *, declared: bool, settled: Notation | None = None
) -> tuple[Floats, Notation]:
    """The day of each text, or NaN, and the notation that they were read in.

    A `declared` date column may also hold 20240131 or serial numbers. Unless the notation is `settled`, the
    cells must show the order of day and month.
    """
    days, is_day_first = np.full(len(cells.texts), np.nan), settled.is_day_first if settled else None
    if date_format := grid.file_format.date_format or (settled.date_format if settled else None):
        for at, text in enumerate(cells.texts.to_pylist()):
            with suppress(ValueError):
                days[at] = (datetime.datetime.strptime(text, date_format).date() - EPOCH).days
    texts = cells.texts
    for spelled, plain in _RESPELLINGS if declared or not _are_seasons(cells) else ():
        texts = pc.replace_substring_regex(texts, spelled, plain)
    untimed = pc.dictionary_encode(texts)
    codes = np.asarray(untimed.indices)
    if declared or cells.share(matches(untimed.dictionary, _DATE)[codes]) >= 0.5:
        readings = np.array([_readings(text, declared) for text in untimed.dictionary.to_pylist()])
        readings = readings.reshape(-1, 3)[codes]
        readings[~np.isnan(days) | ~cells.filled] = np.nan
        day_first, month_first, short_year = readings.T
        if settled is None:
            is_day_first = _find_order(grid, cells, day_first, month_first, short_year)
        if date_format:  # it has settled the order, so what it did not fit must be beyond doubt
            days = np.where(day_first == month_first, day_first, days)
        else:
            days = _in_order(day_first, month_first, is_day_first=is_day_first)
    notation = Notation(date_format=date_format, is_day_first=None if date_format else is_day_first)
    return np.where(cells.filled, days, np.nan), notation


def are_compact_dates(cells: Cells) -> bool:
    """Whether all are dates such as 20240131. Only one in 27 such numbers is a date by chance."""
    pattern = _YEAR + r"(?:(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|30)|(?:0[13578]|1[02])31)"
    return bool(cells.filled.sum() > 2 and matches(cells.texts, pattern)[cells.filled].all())


def may_be_dates(cells: Cells) -> bool:
    """Whether most are like May-14, which may be a month of 2014 or a day of any year."""
    month = f"(?i:{'|'.join(_MONTH_OF)})"
    return cells.share(matches(cells.texts, rf"{month}[-/ ]?\d\d|\d\d?[-/ ]?{month}")) >= 0.8


def _are_seasons(cells: Cells) -> bool:
    """Such as 2010-11 and 2011-12."""
    if not matches(cells.texts, r"\d{4}[-/]\d\d")[cells.filled].all():
        return False
    return all(
        (int(text[:4]) + 1) % 100 == int(text[5:]) for text in cells.texts.filter(cells.filled).tolist()
    )


def _in_order(day_first: Floats, month_first: Floats, *, is_day_first: bool | None) -> Floats:
    is_doubtful = np.abs(day_first - month_first) > 0
    if is_day_first is None:
        return np.where(is_doubtful, np.nan, np.fmax(day_first, month_first))
    own, other = (day_first, month_first) if is_day_first else (month_first, day_first)
    against, support = (np.isnan(own) & ~np.isnan(other)).sum(), (np.isnan(other) & ~np.isnan(own)).sum()
    # If the table has gone over to the other order, the dates that fit both would be read wrongly.
    return np.where(is_doubtful & (against > max(support, _STRAY_DATES)), np.nan, own)


def _find_order(
    grid: Grid, cells: Cells, day_first: Floats, month_first: Floats, short_year: Floats
) -> bool | None:
    """Whether the day comes first, or None if no cell depends on that."""
    fits = [cells.share(~np.isnan(reading)) for reading in (day_first, month_first)]
    differ = ~np.isnan(day_first) & (day_first != month_first)
    if cells.share(~np.isnan(short_year)) >= 0.8:
        doubtful, problem = ~np.isnan(short_year), "have two-digit years"
    elif fits[0] == fits[1] and differ.any():
        doubtful, problem = differ, "could be day-first or month-first"
    else:
        return None if fits[0] == fits[1] else fits[0] > fits[1]
    raise RowError(
        f"{grid.place(doubtful[cells.codes])}: the dates in `{cells.name}` {problem}",
        'set `data.date_format`, such as "%d/%m/%Y" or "%m/%d/%y"',
    )


def _readings(text: str, declared: bool) -> tuple[float, float, float]:
    """The day if read day-first, if read month-first, and some day if only the year is too short."""
    if declared and re.fullmatch(r"\d{5}(\.\d+)?", text):
        day = float(int(text[:5]) + (_SPREADSHEET_EPOCH - EPOCH).days)
        return day, day, np.nan
    match = re.fullmatch(_DATE, text) or (declared and re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text))
    if not match:
        return np.nan, np.nan, np.nan
    first, second, third = match.groups()
    if len(first) == 4 and first.isdecimal():
        day = _day(first, second, third)
        return day, day, np.nan
    if len(third) == 2:
        return np.nan, np.nan, np.fmax(_day(f"20{third}", second, first), _day(f"20{third}", first, second))
    day_first, month_first = _day(third, second, first), _day(third, first, second)
    if not (first + second).isdecimal():
        day_first = month_first = np.fmax(day_first, month_first)
    return day_first, month_first, np.nan


def _day(year: str, month: str, day: str) -> float:
    try:
        date = datetime.date(int(year), _MONTH_OF.get(month.lower()) or int(month), int(day))
    except ValueError:
        return np.nan
    return (date - EPOCH).days if len(year) == 4 else np.nan
