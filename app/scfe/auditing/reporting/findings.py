"""The figures in plain words, under the rehearsal's own settings, each with what to change."""

from collections.abc import Iterable, Iterator
from itertools import product

from scfe.auditing.attacker.attacked_people_and_columns import PEER
from scfe.auditing.attacks.inference_from_answers import LEVELS, QUESTIONS
from scfe.auditing.result_types import Audit, Figure, most_exposed
from scfe_joint.families.family_by_name import family_named
from scfe_mpc.engine_interface import BOTH, Owner

_WORTH_CHANGING = 0.05
"""A setting is advised only where it lowers R² by so much."""
_CLOSED_BY = dict.fromkeys(
    ("proxy_outcome", "edited_weights", "edited_column"), "`require_consent: true` prevents it."
) | {
    "alices_scores": "`allow_validation: false` prevents it.",
    "counted_options": "`allow_open_explanations: false` prevents it.",
}
_TRACES = {
    "error": (
        "Predictions are more accurate for people who were trained on",
        "It takes the person's outcome and prediction, so do not publish predictions.",
    ),
    "bends": (
        "Along Bob's columns, predictions bend more at people who were trained on",
        "It takes predictions for rows of the attacker's choice. Prepare on more people.",
    ),
    "landmarks": (
        "Bob's landmarks lie nearer to people who were trained on",
        "They never leave his state folder, which he should guard as he does his table.",
    ),
}


def findings(audit: Audit) -> list[str]:
    found = [
        *_defects(audit),
        *_chosen_inputs(audit),
        *_training(audit),
        *_predictions(audit),
        *_notices(audit),
    ]
    for side in BOTH:
        found += _explanations(audit, side)
    for side in BOTH:
        found += _attributions(audit, side)
    return [*found, *_membership(audit), *_synthetic_rows(audit)]


def _defects(audit: Audit) -> Iterator[str]:
    if audit.checked.differing:
        yield (
            f"{audit.checked.differing} of {audit.checked.answers} real answers differ from the clear "
            "twin's, so do not trust the figures on answers. This is a defect: please report it."
        )
    if leak := _worst_leak(figure for figure in audit.recovery if figure.protection == "sealed"):
        yield f"Sealed training leaks: {_guess(leak)}. Audit again, and report a defect if it recurs."
    for recording, side in product(audit.recordings, BOTH):
        if count := recording.telling[side]:
            leak = _worst_leak(
                f for f in audit.notices if (f.attacker, f.release) == (side, recording.release)
            )
            yield (
                f"Notices leak under `release: {recording.release}`: {count:,} numbers that "
                f"{side.title()} gets depend on the person{f', and {_guess(leak)}' if leak else ''}. This is "
                "a defect: please report it."
            )


def _chosen_inputs(audit: Audit) -> Iterator[str]:
    if not audit.chosen_inputs:
        yield "There are too few people for the attacks of a party that chooses its inputs."
        return
    leaks = [own for own in audit.chosen_inputs if own.without_consent.is_leak]
    for own in leaks:
        gain = own.without_consent
        yield (
            f"{own.title}, and scores {gain.score.value:.2f} instead of {gain.baseline.value:z.2f} on people "
            f"who gave no consent. {_CLOSED_BY.get(own.name, 'This is a defect: please report it.')}"
        )
    if not leaks:
        yield "No party that chose its inputs had a clear gain on people who gave no consent."
    consenting = [own.with_consent for own in audit.chosen_inputs if own.with_consent]
    if audit.settings.require_consent and consenting:
        best = max(consenting, key=lambda own: own.score.value)
        yield (
            f"With one consent, Alice guesses the rank of a person's {audit.chosen_inputs[0].column} with R² "
            f"{best.score.value:.2f} instead of {best.baseline.value:z.2f}."
        )
    yield (
        f"Alice can test {audit.settings.guessed_ids:,} guessed IDs in a period for being in Bob's table. "
        "`max_peer_rows` and `max_prepares` bound that."
    )


def _training(audit: Audit) -> Iterator[str]:
    plain, sealed = ([f for f in audit.recovery if f.protection == mode] for mode in ("plain", "sealed"))
    leaks = [leak for side in BOTH if (leak := _worst_leak(f for f in plain if f.attacker == side))]
    in_plain = ", and ".join(map(_guess, leaks))
    if audit.settings.protection == "plain":
        measured = f": {in_plain}" if leaks else ""
        yield f"This model is plain, which exposes both parties' data{measured}. Set `protection: sealed`."
    elif not leaks:
        yield "The attack on training gains nothing even in plain mode, so it says little on this table."
    elif not _worst_leak(sealed):
        yield f"Sealed training gave the attack nothing. Keep it: with a plain Split-NN, {in_plain}."


def _predictions(audit: Audit) -> Iterator[str]:
    settings = audit.settings
    leak = _worst_leak(figure for figure in audit.answers if figure.source == "prediction")
    of_decision = _worst_leak(figure for figure in audit.answers if figure.source == "decision")
    if not leak:
        yield "One prediction gave Alice no clear gain on Bob's columns."
    elif settings.release == "decision":
        yield f"From one prediction, {_guess(leak)}. Bob's `release: decision` withholds it: keep it so."
    else:
        yield (
            f"From one prediction, {_guess(leak)}. No `reveal` level prevents that; `release: decision` "
            f"does. Bob's `max_queries`, now {settings.max_queries:,}, bounds how many people it reaches: "
            "keep it as low as the work allows."
        )
    if of_decision:
        yield f"From the decision alone, on the goal `{settings.goal}`, {_guess(of_decision)}."
    elif leak:
        yield f"The decision alone, on the goal `{settings.goal}`, gave Alice no clear gain."


def _notices(audit: Audit) -> Iterator[str]:
    if audit.recordings and not any(any(own.telling.values()) for own in audit.recordings):
        advice = (
            "Alice can still ask for an explanation, unless Bob sets `allow_open_explanations: false`."
            if audit.settings.allow_open_explanations
            else "Bob's policy refuses the explanations and attributions below: keep it so."
        )
        yield f"Notices gave Bob nothing but the ID, and Alice nothing beyond what is released. {advice}"


def _explanations(audit: Audit, side: Owner) -> Iterator[str]:
    settings, most, peer = audit.settings, max(QUESTIONS), PEER[side]
    level = settings.reveal[peer]
    figures = [f for f in audit.answers if (f.source, f.attacker, f.amount) == ("explanation", side, most)]
    opening = f"From {most} `{settings.candidates}` explanations under {peer.title()}'s `reveal: {level}`"
    present = _worst_leak(f for f in figures if (f.candidates, f.reveal) == (settings.candidates, level))
    if not present:
        yield f"{opening}, {side.title()} had no clear gain."
    else:
        same_column = [f for f in figures if (f.column, f.candidates) == (present.column, present.candidates)]
        safer = [
            f"`{f.reveal}` gives {f.score.value:.2f}"
            for f in same_column
            if f.reveal in LEVELS[: LEVELS.index(level)]
            and f.score.value < present.score.value - _WORTH_CHANGING
        ]
        advice = (
            f"{peer.title()} can lower it with `reveal`: {', '.join(reversed(safer))}."
            if safer
            else "No lower `reveal` level helps much: only fewer questions do."
        )
        yield f"{opening}, {_guess(present)}. {advice}"
    other = _worst_leak(f for f in figures if f.candidates != settings.candidates and f.reveal == level)
    if other and other.gain.value > (present.gain.value if present else 0) + _WORTH_CHANGING:
        if side == "bob":
            advice = f"Alice should keep to `{settings.candidates}`."
        elif other.candidates == "sparse":
            advice = "Alice chooses the candidates, and Bob's policy cannot refuse these."
        elif settings.allow_pool:
            advice = "Alice chooses the candidates, unless Bob sets `allow_pool: false`."
        else:
            advice = "Bob's policy refuses them: keep it so."
        yield f"With `candidates: {other.candidates}`, {_guess(other)}. {advice}"


def _attributions(audit: Audit, side: Owner) -> Iterator[str]:
    if leak := _worst_leak(f for f in audit.answers if (f.source, f.attacker) == ("attribution", side)):
        if side == "bob":
            advice = "He also learns the prediction, up to its scale. Alice avoids both by not asking."
        elif audit.settings.allow_attributions:
            advice = "Unless Bob accepts that, he should set `allow_attributions: false`."
        else:
            advice = "Bob's policy refuses attributions: keep it so."
        yield f"From one attribution, {_guess(leak)}. {advice}"


def _membership(audit: Audit) -> Iterator[str]:
    leaks = [membership for membership in audit.membership if membership.is_leak]
    for leak in leaks:
        cause, advice = _TRACES[leak.trace]
        if leak.trace == "error" and family_named(audit.settings.kind).has_experts:
            advice += " Alice's experts fit their rows closely; `model: deep` usually shows less."
        yield (
            f"{cause} (AUC {leak.auc.value:.2f}). At 1% false alarms, that names {leak.found:.1%} of them. "
            f"{advice}"
        )
    if not leaks:
        yield "The model does not clearly tell who was trained on."


def _synthetic_rows(audit: Audit) -> Iterator[str]:
    if leak := _worst_leak(audit.inference):
        fewest = min(f.amount for f in audit.inference if f.is_leak)
        early = f"; {fewest:,} rows already help" if fewest < leak.amount else ""
        yield (
            f"From {leak.amount:,} of Bob's synthetic rows, {_guess(leak)}{early}. "
            f"For people who were not trained on it is {leak.control.value:.2f}. She gets such rows from "
            "`pool` explanations under `reveal: values`, or if he publishes them. He should allow neither, "
            "unless she may know how his columns follow from hers."
        )
    else:
        yield "Bob's synthetic rows, if revealed, gave Alice no clear gain on his real columns."
    leaks = [copying for copying in audit.copying if copying.is_leak]
    for copying in leaks:
        owner = "all the" if copying.columns == "all" else f"{copying.columns.title()}'s"
        advice = "" if copying.columns == "bob" else " Lower `synthesizer_epochs`, or prepare on more people."
        yield (
            f"In {owner} columns, synthetic rows lie nearer to people who were trained on (AUC "
            f"{copying.auc.value:.2f}), so they hint at who took part. Do not publish them.{advice}"
        )
    if not leaks:
        yield "Synthetic rows do not lie clearly nearer to people who were trained on than to others."


def _worst_leak(figures: Iterable[Figure]) -> Figure | None:
    return most_exposed(figure for figure in figures if figure.is_leak)


def _guess(figure: Figure) -> str:
    return (
        f"{figure.attacker.title()} guesses {PEER[figure.attacker].title()}'s {figure.column} with R² "
        f"{figure.score.value:.2f} instead of {figure.baseline.value:z.2f}"
    )
