"""Runs the attacks under one policy, and scores each beside its baseline."""

from collections.abc import Iterable

import numpy as np

from scfe.auditing.attacker.scoring import estimate, resamples
from scfe.auditing.chosen_inputs.attacks import ATTACKS, Guesses
from scfe.auditing.chosen_inputs.testbed import Trial
from scfe.auditing.result_types import ChosenInput, Gain
from scfe_core.errors import InputError, PeerRefusedError
from scfe_core.type_aliases import Ints, Tick


def measure_chosen_inputs(
    trial: Trial, names: Iterable[str], tick: Tick = lambda _: None
) -> list[ChosenInput]:
    results, names = [], list(names)
    for done, name in enumerate(names):
        tick(done / len(names))
        attack = ATTACKS[name]
        try:
            guesses = attack.run(trial)
        except PeerRefusedError as refusal:  # so that a trial which is too small does not pass for safe
            raise InputError(
                f"the attack `{name}` cannot run on these {len(trial.values):,} people: {refusal.message}",
                "audit a rehearsal with more people, or a copy of the policy with looser limits on training",
            ) from None
        is_r2, consenting = attack.metric == "r2", guesses.consenting
        results.append(
            ChosenInput(
                name=name,
                title=attack.title,
                attacker=attack.attacker,
                metric=attack.metric,
                column=trial.column,
                without_consent=_gain(guesses, guesses.strangers, is_r2=is_r2),
                with_consent=None if consenting is None else _gain(guesses, consenting, is_r2=is_r2),
            )
        )
    return results


def _gain(guesses: Guesses, rows: Ints, *, is_r2: bool) -> Gain:
    people = rows[resamples(len(rows))]
    spread = guesses.truth.var() if is_r2 else 1  # for zeros and ones, the squared error is the error rate
    score, baseline = (
        1 - np.square(own - guesses.truth)[people].mean(axis=1) / spread
        for own in (guesses.attack, guesses.baseline)
    )
    return Gain(
        people=len(rows), score=estimate(score), baseline=estimate(baseline), gain=estimate(score - baseline)
    )
