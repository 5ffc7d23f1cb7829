"""The text of a relation, parsed into a tree of arithmetic. Nothing in it is ever run as code."""

import ast
import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats

PAIRED = "~"
_MOST_TOKENS = 600
_WORDS = r"[^\W\d][\w.]*(?: +[\w.]+)*"
_TOKEN = re.compile(
    rf"\s*(?:`(?P<quoted>(?:[^`]|``)+)`|(?P<bare>{_WORDS})"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<sign>[<>=]=?|[-+*/()~]))"
)
_COMPARISONS = ("=", "==", "<=", ">=", "<", ">", PAIRED)
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_APPLY: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
}
_UNDO = {"+": "-", "-": "+", "*": "/", "/": "*"}
_FORM = (
    "should be such as `total = salary + bonus` or `open <= total`: columns and numbers, + - * / and "
    "brackets, and one of = <= >= < > ~. Put `backticks` around a name that has other signs"
)

Term = int | float | tuple[str, "Term", "Term"]
"""An int is a place among the formula's names, a float is itself, and a tuple is a sign with its operands."""


@dataclass(frozen=True)
class Formula:
    """A parsed relation. It is turned round so as to use `<` or `<=`, or to have a lone column first."""

    names: tuple[str, ...]
    left: Term
    comparison: str
    right: Term

    @property
    def derived(self) -> int | None:
        """The place among `names` of the column that an equation computes from the others."""
        if self.comparison == "=" and isinstance(self.left, int) and self.left not in leaves(self.right):
            return self.left
        return None

    def solved(self, name: int) -> Term | None:
        """The equation solved for one column, or None if that column occurs more than once."""
        if (leaves(self.left) + leaves(self.right)).count(name) != 1:
            return None
        inner, result = (self.left, self.right) if name in leaves(self.left) else (self.right, self.left)
        while isinstance(inner, tuple):
            sign, first, second = inner
            if name in leaves(first):
                inner, result = first, (_UNDO[sign], result, second)
            else:
                inner, result = (
                    second,
                    (_UNDO[sign], result, first) if sign in "+*" else (sign, first, result),
                )
        return result


def leaves(term: Term) -> list[int]:
    if isinstance(term, tuple):
        return leaves(term[1]) + leaves(term[2])
    return [term] if isinstance(term, int) else []


def is_plain_sum(term: Term) -> bool:
    if isinstance(term, tuple):
        return term[0] == "+" and is_plain_sum(term[1]) and is_plain_sum(term[2])
    return isinstance(term, int)


def value_of(term: Term, columns: Sequence[Floats]) -> Floats:
    if isinstance(term, tuple):
        with np.errstate(all="ignore"):
            return _APPLY[term[0]](value_of(term[1], columns), value_of(term[2], columns))
    return columns[term] if isinstance(term, int) else np.full(len(columns[0]), term)


def quoted(name: str) -> str:
    """A column's name as a relation must write it."""
    return name if re.fullmatch(_WORDS, name) else "`" + name.replace("`", "``") + "`"


@functools.lru_cache(1024)
def parse(text: str) -> Formula:
    """Parses a relation. The text of its ValueError continues a sentence after the config key."""
    tokens = list(_TOKEN.finditer(text[: 200 * _MOST_TOKENS]))
    if len(tokens) > _MOST_TOKENS:
        raise ValueError(f"has more than the limit of {_MOST_TOKENS} names, numbers and signs")
    comparisons = [token["sign"] for token in tokens if token["sign"] in _COMPARISONS]
    if "".join(token[0] for token in tokens) != text.rstrip() or len(comparisons) != 1:
        raise ValueError(_FORM)
    names: dict[str, str] = {}
    operands: list[Term] = []
    words = []
    for token in tokens:
        if sign := token["sign"]:
            words.append("\n" if sign in _COMPARISONS else sign)
            continue
        words.append(f"_{len(operands)}")
        if name := token["bare"] or (token["quoted"] or "").replace("``", "`"):
            names.setdefault(fold(name), name)
            operands.append(list(names).index(fold(name)))
        elif np.isfinite(number := float(token["number"])):
            operands.append(number)
        else:
            raise ValueError("holds a number that is too large")
    try:
        sides = [ast.parse(side.strip(), mode="eval").body for side in " ".join(words).split("\n")]
        left, right = (_term(side, operands) for side in sides)
    except (SyntaxError, RecursionError):
        raise ValueError(_FORM) from None
    comparison = comparisons[0].replace("==", "=")
    if len(names) < 2:
        raise ValueError("should name two columns or more; to bound one, give it `min` or `max`")
    if comparison == PAIRED and not (isinstance(left, int) and isinstance(right, int)):
        raise ValueError("should have one column on each side of ~")
    if ">" in comparison or (comparison == "=" and not isinstance(left, int) and isinstance(right, int)):
        left, right = right, left
    return Formula(tuple(names.values()), left, comparison.replace(">", "<"), right)


def _term(node: ast.expr, operands: Sequence[Term]) -> Term:
    match node:
        case ast.Name(id=place):
            return operands[int(place[1:])]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return "-", 0.0, _term(operand, operands)
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _SIGNS:
            return _SIGNS[type(sign)], _term(left, operands), _term(right, operands)
    raise SyntaxError
