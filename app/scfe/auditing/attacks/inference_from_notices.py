"""What a notice tells Alice and Bob beyond the prediction, or the decision, that is released with it.

The real nodes write every one, and each party attacks all that it got. The twin only says what was meant
to be released.
"""

import numpy as np

from scfe.auditing.attacker.scoring import figures_of
from scfe.auditing.attacks.inference_from_answers import AnswerAttacks
from scfe.auditing.recording.in_process_nodes import Configs, running
from scfe.auditing.recording.transcripts import Listener
from scfe.auditing.result_types import Attack, Figure, Recording
from scfe.clear_twin import Twin
from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.config.sections.study_and_policy import Release
from scfe_core.type_aliases import Tick
from scfe_mpc.engine_interface import BOTH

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


def attack_notices(
    asked: AnswerAttacks, configs: Configs, model: str, release: Release, k: int, tick: Tick
) -> tuple[Recording, list[Figure]]:
    """Alice's baseline holds what is released to her, and Bob's only his own columns."""
    people, listeners = asked.people, {side: Listener() for side in BOTH}
    configs = configs.changed(
        {"decision": Decision(goal=asked.goal, met="met", unmet="unmet")},
        {"policy": configs.bob.policy.model_copy(update={"release": release})},
    )
    with running(configs, listeners=listeners) as alice:
        for place, person in enumerate(people.ids):
            tick(place / len(people.ids))
            for listener in listeners.values():
                listener.begin()
            alice.notice(person, out=configs.alice.state / "notices", k=k, model=model)

    released = asked.released["decision"]
    if release == "prediction":
        released = np.hstack([released, asked.outputs])
    hers, his = (listeners[side].numbers() for side in BOTH)
    is_released = (hers[:, :, None] == released[:, None]).all(axis=0).any(axis=1)
    beyond, figures = dict(zip(BOTH, (hers[:, ~is_released], his), strict=True)), []
    for side, numbers in beyond.items():
        seen = numbers[:, :: 1 + numbers.shape[1] // _MOST_ATTACKED]
        for secret, attacker in asked.attackers(side, release):
            attack = Attack(attacker=side, column=secret.column.name, source="notice", release=release)
            after, before = attacker.errors(seen), attacker.errors(seen[:, :0])
            figures += figures_of(attack, attacker.truth, after, before, people.is_member)
    recording = Recording(
        release=release,
        people=len(people.ids),
        bytes={side: listeners[side].bytes_received // len(people.ids) for side in BOTH},
        telling={side: numbers.shape[1] for side, numbers in beyond.items()},
    )
    return recording, figures
