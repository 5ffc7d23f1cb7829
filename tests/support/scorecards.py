"""Random opened scorecards. To remake the shared vectors, run `python -m tests.support.scorecards`."""

import json
from pathlib import Path

import numpy as np

from scfe_joint.notice.scorecard.offered_changes import OfferedChanges
from scfe_joint.notice.scorecard.option_search import find_options

VECTORS = Path(__file__).parents[1] / "release" / "scorecard-options.json"
UNIT, FAR = 1 << 18, 1 << 36


def random_scorecard(seed, actions=4, settings=4, **fields):
    """The goal lies above or below, and has one end or two. Every third action is close to noise."""
    rng = np.random.default_rng(seed)
    sign, near = (1, -1)[seed % 2], int(rng.uniform(0.2, 0.5 * actions) * UNIT)
    ends = sorted([sign * near, sign * (near + UNIT if seed % 3 == 0 else FAR)])

    def setting(action, at, worth):
        gain = sign * worth * (at + 1) / settings + rng.normal(0, 0.03) + rng.normal(0, 0.015, 5)
        change = {f"c{action}": {"from": 0, "to": at + 1}}
        return {
            "changes": change,
            "cost": int(rng.integers(4, 7) + at) << 10,
            "gains": (gain * UNIT // 5).tolist(),
        }

    worths = [0.02 if at % 3 == 2 else rng.uniform(0.3, 1.3) for at in range(actions)]
    content = {
        "actions": [
            {"columns": [f"c{action}"], "settings": [setting(action, at, worth) for at in range(settings)]}
            for action, worth in enumerate(worths)
        ],
        "members": rng.integers(-1500, 1500, 5).tolist(),
        "low": ends[0],
        "high": ends[1],
        "room": UNIT // 4,
        "margin": 1,
        "is_relative": seed % 5 == 0,
        "k": 5,
        "max_changes": 4,
        "classes": ["no", "yes"] * (seed % 5 > 0),
        "centre": 10,
        "scale": 2,
    }
    return OfferedChanges.model_validate(content | fields)


def found(card, barred, required=()):
    options, is_out_of_reach = find_options(card, barred, required)
    return {
        "counterfactuals": [own.model_dump(mode="json") for own in options],
        "out_of_reach": is_out_of_reach,
    }


if __name__ == "__main__":
    cards = [random_scorecard(seed) for seed in range(10)] + [random_scorecard(1, room=None, margin=0.3)]
    cards.append(random_scorecard(7, actions=12, settings=6))
    vectors = [
        {"scorecard": own.model_dump(mode="json"), "found": [[bar, found(own, bar)] for bar in ([], ["c0"])]}
        for own in cards
    ]
    VECTORS.write_text("[\n" + ",\n".join(map(json.dumps, vectors)) + "\n]\n")
