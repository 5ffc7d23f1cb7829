"""What a notice tells Alice and Bob beyond the prediction, or the decision, that is released with it.

The real nodes write every one, and each party attacks all that it got. The twin only says what was meant
to be released.
"""

from collections.abc import Callable

import numpy as np

from scfe.auditing.attacker.targets import Secret
from scfe.auditing.attacks.answers import Asked, on_both_scales
from scfe.auditing.recording.in_process_nodes import Configs, running
from scfe.auditing.recording.transcripts import Listener
from scfe.auditing.results import Attack, Errors, Figure, Recording, figures_of
from scfe.clear_twin import Twin
from scfe_alice.client import Alice
from scfe_core.config.parties import AliceConfig
from scfe_core.config.sections.notice import Decision
from scfe_core.config.sections.study import Release
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_mpc.engine import BOTH, Owner

RELEASES: tuple[Release, ...] = ("prediction", "decision")
_GOAL_ROWS = 1000
_MOST_ATTACKED = 20_000


def deciding_goal(twin: Twin, config: AliceConfig) -> str:
    """Alice's own. If she has none, one that parts the people as evenly as it can, and so tells most."""
    if config.decision:
        return config.decision.goal
    numbers = twin.numbers(twin.people.values[:_GOAL_ROWS])
    if not twin.outcome.classes:
        return f"{np.median(numbers):.9g}.."
    code = numbers.std(axis=0).argmax()
    return f"{twin.outcome.classes[code]}:{np.median(numbers[:, code]):.6f}.."


class Noticed(Asked):
    """Some people, about each of whom Alice asks once under each of Bob's settings of `release`."""

    def __init__(self, twin: Twin, rows: Ints, secrets: dict[Owner, list[Secret]], goal: str) -> None:
        super().__init__(twin, rows, secrets)
        self._goal = goal

    def record(
        self, configs: Configs, release: Release, ask: Callable[[Alice, str], object], tick: Tick
    ) -> dict[Owner, Listener]:
        listeners, ids = {side: Listener() for side in BOTH}, self._people.ids
        releasing = configs.changed(
            {"decision": Decision(goal=self._goal, met="met", unmet="unmet")},
            {"policy": configs.bob.policy.model_copy(update={"release": release})},
        )
        with running(releasing, listeners=listeners) as alice:
            for place, person in enumerate(ids):
                tick(place / len(ids))
                for listener in listeners.values():
                    listener.begin()
                ask(alice, person)
        return listeners

    def attack(self, release: Release, listeners: dict[Owner, Listener]) -> tuple[Recording, list[Figure]]:
        """Alice's baseline holds what is released to her, and Bob's only his own columns."""
        twin, people, is_met = self._twin, self._people, self._meets(self._goal)
        released = np.hstack([is_met, self._outputs]) if release == "prediction" else is_met
        given = on_both_scales(twin.outcome, self._outputs) if release == "prediction" else is_met
        beyond = {
            "alice": _without(listeners["alice"].numbers(), released),
            "bob": listeners["bob"].numbers(),
        }
        figures = []
        for side in BOTH:
            seen = beyond[side][:, :: 1 + beyond[side].shape[1] // _MOST_ATTACKED]
            for secret, attacker in self._attackers_at(side, given):
                before, after = (attacker.attack(part, *people.groups) for part in (seen[:, :0], seen))
                attack = Attack(attacker=side, column=secret.column.name, source="notice", release=release)
                figures += figures_of(attack, *map(_over, after, before))
        recording = Recording(
            release=release,
            people=len(people.ids),
            bytes={side: listeners[side].bytes_received // len(people.ids) for side in BOTH},
            telling={side: beyond[side].shape[1] for side in BOTH},
        )
        return recording, figures


def _without(numbers: Floats, released: Floats) -> Floats:
    return numbers[:, ~(numbers[:, :, None] == released[:, None]).all(axis=0).any(axis=1)]


def _over(after: Errors | None, before: Errors | None) -> Errors | None:
    return after and before and after._replace(baseline=before.attack)
