"""The names, birth dates and contact details in a party's table."""

import datetime
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import repeat

import numpy as np
import phonenumbers

from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.config.sections.link import LinkField, LinkSettings
from scfe_core.errors import InputError
from scfe_core.tables.parsing.dates import read_dates
from scfe_core.tables.table import EPOCH, Notation
from scfe_core.tables.text_grid import Cells, Grid
from scfe_core.type_aliases import Record
from scfe_joint.data.linkage import normalisation

_LARGEST_HOUSEHOLD = 10
"""An e-mail address or a number that more rows share is an office's, or a placeholder."""
_ADULT_AGE = 18
"""A child's contact details are a parent's, which a twin has too."""
_UNREADABLE_DATE = "?"


class FieldQuality(Record):
    """Counts of rows. They stay with the table's owner."""

    blank: int
    unreadable: int
    ambiguous: int


@dataclass(frozen=True)
class Identifiers:
    settings: LinkSettings
    ids: tuple[str, ...]
    texts: dict[LinkField, list[str]]
    """By field, each row's text, which is "" where it is blank. Dates are ISO, and a full name is split."""

    @classmethod
    def of(cls, grid: Grid, ids: tuple[str, ...], settings: LinkSettings) -> "Identifiers":
        if settings.country and settings.country not in phonenumbers.SUPPORTED_REGIONS:
            raise InputError("`link.country` is not a country's two-letter code", "such as NL, GB or US")
        texts = {}
        for field, names in settings.fields.items():
            columns = (grid.cells(grid.find(name, "`link.fields` names")) for name in names)
            parts = (_texts(grid, own, is_date=field == "birth_date") for own in columns)
            texts[field] = [" ".join(filter(None, own)) for own in zip(*parts, strict=True)]
        if (full_names := texts.pop("full_name", None)) is not None:
            split = list(map(normalisation.split_name, full_names))
            texts |= {"given_name": [own[0] for own in split], "surname": [own[1] for own in split]}
        return cls(settings, ids, texts)

    @cached_property
    def _normalised(self) -> dict[LinkField, list[str]]:
        readers: dict[str, Callable[[str], str]] = {
            "phone": partial(normalisation.phone, country=self.settings.country)
        }
        values = {}
        for field, texts in self.texts.items():
            read = cache(readers.get(field) or getattr(normalisation, field))
            values[field] = [text and read(text) for text in texts]
        return values

    @cached_property
    def values(self) -> dict[LinkField, list[str]]:
        """By field, each row's normal form, which is "" where the cell is of no use."""
        values, year = dict(self._normalised), datetime.datetime.now(datetime.UTC).year
        childhood = set(map(str, range(year - _ADULT_AGE + 1, year + 1)))
        for field in values.keys() & {"email", "phone"}:
            counts = Counter(values[field])
            values[field] = [
                "" if counts[own] > _LARGEST_HOUSEHOLD or born[:4] in childhood else own
                for own, born in zip(values[field], self.texts.get("birth_date", repeat("")), strict=False)
            ]
        return values

    def once(self, people: Iterable[str]) -> set[str]:
        """Those of `people` who have exactly one row."""
        counts = Counter(self.ids)
        return {person for person in people if counts[person] == 1}

    @property
    def quality(self) -> dict[str, FieldQuality]:
        blanks = {
            field: [own[field].count("") for own in (self.texts, self._normalised, self.values)]
            for field in self.texts
        }
        return {
            field: FieldQuality(blank=blank, unreadable=unread - blank, ambiguous=unused - unread)
            for field, (blank, unread, unused) in blanks.items()
        }

    def describe_quality(self) -> str:
        counts = {
            field: ", ".join(f"{count:,} {kind}" for kind, count in own if count)
            for field, own in self.quality.items()
        }
        unused = "; ".join(f"{field} {own}" for field, own in counts.items() if own)
        return f"cells of no use for linking: {unused or 'none'}"

    def digest(self) -> str:
        """Changes whenever the links might."""
        digest = hashlib.sha256(f"{normalisation.RULES_VERSION} {self.settings.model_dump_json()}".encode())
        for texts in self.texts.values():
            digest.update("\n".join(texts).encode())
        return digest.hexdigest()


def _texts(grid: Grid, cells: Cells, *, is_date: bool) -> list[str]:
    texts = np.array(_iso_dates(grid, cells) if is_date else cells.texts.to_pylist(), object)
    return list(np.where(cells.missing, "", texts)[cells.codes])


def _iso_dates(grid: Grid, cells: Cells) -> list[str]:
    """Either order of day and month will do, since their normal form has none."""
    plain, days = replace(grid, file_format=FileFormat()), np.full(len(cells.texts), np.nan)
    for own, is_day_first in ((grid, None), (plain, True), (plain, False)):
        found = read_dates(own, cells, declared=True, settled=Notation(is_day_first=is_day_first))[0]
        days = np.where(np.isnan(days), found, days)
    return [
        _UNREADABLE_DATE if np.isnan(own) else str(EPOCH + datetime.timedelta(own)) for own in days.tolist()
    ]
