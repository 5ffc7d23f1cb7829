"""How numbers, goals and changes are worded, alike on the terminal and on a page."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product

from scfe_core.config.sections.data_and_columns import words_for
from scfe_core.type_aliases import Cell
from scfe_joint.result_types import Caption, Change, Counterfactual, Explanation, Prediction

_WORD_BREAK = re.compile(r"[_\s]+|(?<=[^\W\d])\.(?=[^\W\d])|(?<=[a-z]{2})(?=[A-Z][a-z])")
_SPELLINGS = (
    "APR ATM CCJ DPD DSCR DTI EUR FICO GBP GDP IBAN ID LTV USD VAT "
    "BMI BP COPD CRP DBP ECG eGFR HbA1c HDL HIV ICU LDL PSA SBP CO2 GPA IQ kWh SMS TV"
)
_ACRONYMS = {word.lower(): word for word in _SPELLINGS.split()}
_DIGITS = range(4, 16)


def readable(name: str) -> str:
    """A column's name as a reader is shown it: `months_since_late` becomes "Months since late", and `bmi`
    becomes "BMI"."""
    words = [word for word in _WORD_BREAK.split(name) if word] or [name]
    if " " not in name:  # in MonthlyIncome, the second capital only marks the break
        words[1:] = [word.lower() if word[1:].islower() else word for word in words[1:]]
    words[0] = words[0].capitalize() if words[0].islower() else words[0]
    return " ".join(_ACRONYMS.get(word.lower(), word) for word in words)


def label_of(explanation: Explanation, column: str) -> str:
    """What a page calls a column: its `label`, or else its name made readable."""
    label = explanation.caption(column).label
    return readable(column) if label == column else label


def is_set(flag: Cell) -> bool:
    return cell(flag).lower() in ("1", "true", "yes", "y", "t")


def number(value: float, digits: int = 4) -> str:
    """An estimate, to so many significant digits, but never fewer than its whole part has."""
    if value == 0 or not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def cell(value: Cell) -> str:
    """A value of a column, in full."""
    return "(none)" if value is None else f"{value:.15g}" if isinstance(value, float) else str(value)


def in_words(value: Cell, words: Mapping[str, str]) -> str:
    """`words` are a column's `values`."""
    return words_for(words, value) or cell(value)


def measure(result: Prediction | Counterfactual, of_class: str | None) -> float:
    """The predicted number, or the probability of a class."""
    return float(result.prediction or 0) if of_class is None else (result.probabilities or {})[of_class]


def digits_for(result: Prediction) -> int:
    """The fewest with which nothing reads "90.0%, at least 90%, Declined", or "1,000 instead of 1,000"."""
    label, pairs = str(result.prediction) if result.probabilities else None, list[tuple[float, float]]()
    if isinstance(result, Explanation):
        label = result.goal_class
        bounds = [own for own in (result.goal_low, result.goal_high) if own is not None] or [0.5]
        present, options = measure(result, label), [measure(own, label) for own in result.counterfactuals]
        pairs += [*product([present], options), *product([present, *options], bounds)]
    elif result.decision:  # a prediction does not hold the decision's bound, which is usually a round number
        present = measure(result, label)
        pairs.append((present, min(max(round(present, 2), 0.01), 0.99) if label else float(f"{present:.2g}")))
    shown = chance if label else number
    for digits in _DIGITS:
        if all(first == second or shown(first, digits) != shown(second, digits) for first, second in pairs):
            break
    return digits


def outcome(
    result: Prediction | Counterfactual,
    of_class: str | None = None,
    digits: int = 4,
    words: Mapping[str, str] | None = None,
) -> str:
    """With the probability of the predicted class, and of `of_class` if that is another."""
    if result.prediction is None:
        return ""
    if not isinstance(result.prediction, str):
        return number(result.prediction, digits)
    chances, words = result.probabilities or {}, words or {}
    own = chance(chances[result.prediction], digits)
    if of_class and of_class != result.prediction:
        own += f"; {in_words(of_class, words)} {chance(chances[of_class], digits)}"
    return f"{in_words(result.prediction, words)} ({own})"


def goal(label: str | None, low: float | None, high: float | None, digits: int = 4) -> str:
    """Bounds on a number, or on the chance of the class `label`."""
    least, most = (
        None if b is None else f"{100 * b:g}%" if label else number(b, digits) for b in (low, high)
    )
    if least is None and most is None:
        return str(label)
    span = (
        f"between {least} and {most}"
        if least and most
        else f"at least {least}"
        if least
        else f"at most {most}"
    )
    return f"a chance of {label} of {span}" if label else span


def goal_of(explanation: Explanation, digits: int) -> str:
    label = explanation.goal_class and in_words(
        explanation.goal_class, explanation.caption(explanation.target).words
    )
    return with_unit(
        goal(label, explanation.goal_low, explanation.goal_high, digits), target_unit(explanation)
    )


def shortfall(explanation: Explanation, option: Counterfactual, unit: str) -> str:
    """How near an option comes that does not reach the goal."""
    value, low, high = measure(option, explanation.goal_class), explanation.goal_low, explanation.goal_high
    if low is None and high is None and len(option.probabilities or ()) > 2:
        return "It would still miss the goal."
    gap = min(abs(value - bound) for bound in [own for own in (low, high) if own is not None] or [0.5])
    amount = (
        f"{number(100 * gap, 2)} percentage points"
        if explanation.goal_class
        else with_unit(number(gap, 2), unit)
    )
    return f"It would still miss the goal by {amount}."


def with_unit(text: str, unit: str) -> str:
    return f"{text} {unit}" if unit else text


def change(known: Change, caption: Caption) -> str:
    before, after = (in_words(value, caption.words) for value in (known.from_, known.to))
    unit = "" if words_for(caption.words, known.to) else caption.unit
    if known.is_own:
        return with_unit(f"{before} → {after}", unit)
    if known.to is None:
        return known.direction or "changes"
    return with_unit(f"{known.direction or 'changes'} to {after}", unit)


def target_unit(explanation: Explanation) -> str:
    return "" if explanation.probabilities else explanation.caption(explanation.target).unit


def sureness(explanation: Explanation) -> str | None:
    """What the marks on these options mean. Those from the pool have no margin, and so no mark."""
    marks = {option.sure for option in explanation.counterfactuals if option.reaches_goal}
    if explanation.candidates == "pool" or not marks:
        return None
    if marks == {True}:
        return "A sure option meets the goal with room for the model's own doubt."
    return "An option that is not sure only just meets the goal. The model's own doubt could undo it."


def chance(probability: float, digits: int = 4) -> str:
    """A probability for a lay reader, who should never be told that a prediction is certain. As with
    `number`, each digit past four adds a decimal."""
    decimals = digits - 3
    least = 10.0 ** -(decimals + 2)
    if not least <= probability <= 1 - least:
        return f"under {least:.{decimals}%}" if probability < least else f"over {1 - least:.{decimals}%}"
    return f"{probability:.{decimals}%}"


def untested(classes: Sequence[str]) -> str:
    names = " or ".join(classes)
    return f"No held-out row has class {names}, so the scores do not show whether the model finds it."
