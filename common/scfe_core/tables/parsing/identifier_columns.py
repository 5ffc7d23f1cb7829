"""Spots columns that tell people apart rather than describe them: names, free text, serial numbers."""

import re

import numpy as np

from scfe_core.tables.column_encoding import MIN_CATEGORY_ROWS
from scfe_core.tables.parsing.column_types import FEW_VALUES, ParsedColumn
from scfe_core.tables.text_grid import Cells, matches
from scfe_core.text_normalisation import words_of

_MANY_VALUES = 20
_PERSONAL_NAME = re.compile(
    r"((first|last|full|given|family|middle|maiden|sur|fore|nick"
    r"|user|customer|client|patient|employee|applicant|borrower|member|student|person|contact|holder"
    r"|account ?holder|card ?holder|policy ?holder)( s)? ?){0,2}name"
    r"|(.* )?(e ?mail|address|street)"
)
_ROW_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
_KEY_NAME = re.compile(
    r"(.* )?(id|uuid|guid|ssn|iban|passport|phone|telephone|mobile)( (no|nr|number))?"
    r"|(account|customer|client|patient|card|member|policy) ?(no|nr|number)"
)


def why_identifying(cells: Cells, typed: ParsedColumn) -> str | None:
    """What the column looks like, if it should not reach a model or synthetic rows."""
    if _ROW_INDEX.fullmatch(cells.name):
        return "is the row index that pandas saved"
    if typed.field.kind not in ("category", "integer") and typed.field.decimals >= 0:
        return None
    values, counts = np.unique(typed.values[~np.isnan(typed.values)], return_counts=True)
    words = words_of(cells.name)
    is_scattered = len(values) > _MANY_VALUES and 2 * counts[counts < MIN_CATEGORY_ROWS].sum() > counts.sum()
    if typed.field.kind == "category":
        if cells.share(matches(cells.texts, r"[^@ ]+@[^@ ]+\.[^@ ]+")) > 0.5:
            return "looks like e-mail addresses"
        if len(values) > FEW_VALUES and _PERSONAL_NAME.fullmatch(words):
            return "looks like names or addresses"
        if len(values) > _MANY_VALUES and cells.share(matches(cells.texts, r"(?:[^ ]+ ){7,}.*")) > 0.5:
            return "looks like free text"
        return "looks like names, IDs or free text: most of its values are rare" if is_scattered else None
    if is_scattered and _KEY_NAME.fullmatch(words):
        return "looks like ID numbers"
    if len(values) > _MANY_VALUES and counts.max() == 1 and typed.field.kind == "integer":
        if cells.name == "column 1":
            return "looks like a row index: it comes first, has no name and never repeats"
        # By the birthday bound, n measurements within a range r all differ with probability exp(-n²/2r).
        if len(values) ** 2 / (2 * (values[-1] - values[0])) > 10:
            return "looks like a running number"
        is_rounded = not (values % 100).any()
        if values[0] >= 1e8 and len(f"{values[0]:.0f}") == len(f"{values[-1]:.0f}") and not is_rounded:
            return "looks like ID numbers"
    return None
