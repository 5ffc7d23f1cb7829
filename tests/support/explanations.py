"""Made-up explanations, as the commands print them."""

from scfe_joint.result_types import Explanation

OWN = {"rooms": {"from": 3, "to": 5}}


def explanation(*options, **fields):
    """Each option is its prediction and its changes; for classes, the prediction is the probabilities."""
    content = {
        "id": "0017",
        "model": "model-a",
        "request": "0123456789ab-1",
        "target": "price",
        "goal": "220..230",
        "goal_low": 220.0,
        "goal_high": 230.0,
        "candidates": "sparse",
        "counterfactuals": [_predicted(value) | {"changes": changes} for value, changes in options],
        "summary": {},
        "reason": None,
        "seconds": 0.5,
        "traffic": {"rounds": 1, "bytes": 1},
    }
    return Explanation.model_validate(content | fields | _predicted(fields.get("prediction", 200.0)))


def _predicted(value):
    if isinstance(value, dict):
        return {"prediction": max(value, key=value.get), "probabilities": value}
    return {"prediction": value}
