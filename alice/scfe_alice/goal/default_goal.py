"""The goal that a person would likely want, where the user has named none: a guess from English words."""

import re

import numpy as np

from scfe_core.config.node_configs import AliceConfig
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats
from scfe_joint.model.outcome_encoding import Outcome

_BAD = re.compile(
    r"default|churn|fraud|attrit|cancel|fail|risk|delinq|arrear|overdue|bankrupt|declin|reject|denied|refus"
    r"|death|dead|died|deceas|mortal|diseas|diabet|cancer|malign|stroke|sick|readmi|relaps|recurr|progression"
    r"|dropout|recidiv|complain|accident|delay|error|defect|loss|cost|charge|claim|debt|exited|spam"
    r"|\b(?:bad|poor|late|lost|left|ill|pain|unpaid)\b"
)
_GOOD = re.compile(
    r"approv|accept|grant|surviv|success|\b(?:good|ok|paid|repaid|benign|healthy|pass|passed)\b"
)
_NEGATION = re.compile(r"\b(?:no|not|non|never|without|free)\b")
_YES = re.compile(r"yes|y|true|t|1(?:\.0)?|high|higher|>.*")
_NO = re.compile(r"no|n|false|f|0(?:\.0)?|low|lower|<.*")
_FITTING_TENTH = (0.02, 1.0)
"""A goal in percent suits a table where a tenth of a prediction is so many of its standard deviations."""
_OTHER_GAIN = 0.25
"""In standard deviations."""


def assumed_goal(outcome: Outcome, typical: Floats, own: Floats, favourable: str | None = None) -> str:
    """`own` is the person's row of `Outcome.numbers`, and `typical` has many people's."""
    if outcome.classes:
        return favourable or _better_class(outcome) or outcome.classes[np.argsort(-own, kind="stable")[1]]
    is_lower = _valence(outcome.column.name) < 0
    if suits_percent(outcome, typical[:, 0]):
        return "..-10%" if is_lower else "+10%.."
    gain = _OTHER_GAIN * outcome.scale
    bound = round(float(own[0] - gain if is_lower else own[0] + gain), 1 - int(np.floor(np.log10(gain))))
    return f"..{bound:.15g}" if is_lower else f"{bound:.15g}.."


def common_goal(config: AliceConfig, outcome: Outcome, typical: Floats) -> str | None:
    """One goal for everyone, where Alice's config or the outcome's words say which way is better."""
    if config.decision:
        return config.decision.goal
    if outcome.classes:
        return config.data.favourable or (_better_class(outcome) if len(outcome.classes) == 2 else None)
    is_lower = _valence(outcome.column.name) < 0
    return assumed_goal(outcome, typical, np.median(typical, axis=0)) if is_lower else None


def suits_percent(outcome: Outcome, predictions: Floats) -> bool:
    return bool(_FITTING_TENTH[0] <= np.median(np.abs(predictions)) / 10 / outcome.scale <= _FITTING_TENTH[1])


def _better_class(outcome: Outcome) -> str | None:
    """The favourable class, if the labels or the outcome's name suggest one."""
    sign = -1 if _valence(outcome.column.name) < 0 else 1
    merits = [
        _valence(label) or sign * (bool(_YES.fullmatch(fold(label))) - bool(_NO.fullmatch(fold(label))))
        for label in outcome.classes
    ]
    is_coded = len(merits) > 2 and all(label.isdigit() for label in outcome.classes)
    return (
        outcome.classes[int(np.argmax(merits))] if merits.count(max(merits)) == 1 and not is_coded else None
    )


def _valence(text: str) -> int:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", text).lower()
    valence = -1 if _BAD.search(words) else 1 if _GOOD.search(words) else 0
    return -valence if _NEGATION.search(words) else valence
