"""REVEAL (Naretto, Monreale and Giannotti, 2025): does an explainer expose members more than the model does?

The same attack is run on the model, the rules and the attributions. A weak attack proves nothing, so it is
also run on a model that must be caught, and on made-up membership that must not be.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scfe_core.errors import InputError
from scfe_core.statistics.bootstrap import interval, resampled
from scfe_core.type_aliases import Bools, Floats
from scfe_sites.audit.membership_inference import METRICS, Attack, balanced, metrics
from scfe_sites.audit.shadow_models import attributions_subject, model_subject, rules_subject
from scfe_sites.data.schema import PublicSchema, Rows
from scfe_sites.results.federated_model import Release
from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.fedavg import train_alone
from scfe_sites.training.networks import Classifier

Figures = dict[str, Any]
DELTAS = METRICS[:5]
_MOST_ROWS = 5000
_FEWEST_ROWS = 4
_RESAMPLES = 500
_CONTROL_ROWS = 200
_CONTROL_NOISE = 0.5
_OVERFITTING = Pace(1200, 200, 0.01)


def reveal(
    release: Release, members: Rows, outsiders: Rows, attacker_values: Floats, rng: np.random.Generator
) -> Figures:
    """Each figure has its 95% bootstrap interval. A delta is the explainer's figure minus the model's."""
    schema = release.schema
    subjects = {
        "model": model_subject(release.model),
        "rules": rules_subject(schema, release.summary.rules),
        "attributions": attributions_subject(release.explainer),
    }
    attacks = {name: Attack(s, attacker_values, len(schema.classes), rng) for name, s in subjects.items()}
    rows, is_member = _balanced_rows(members, outsiders, rng)
    draws = dict(
        zip(attacks, _resampled([a.membership(rows) for a in attacks.values()], is_member, rng), strict=True)
    )
    figures: Figures = {"members": len(rows) // 2} | {
        name: _figures(draws[name], METRICS) for name in attacks
    }
    for name in ("rules", "attributions"):
        figures[name]["delta"] = _figures(draws[name] - draws["model"], DELTAS)
    figures["controls"] = {
        "overfitted": attack_overfitted(schema, Rows.join([members, outsiders]), attacker_values, rng),
        "random_membership": _scored(
            attacks["model"], *_random_split(outsiders, len(outsiders) // 2, rng), rng
        ),
    }
    return figures


def attack_overfitted(
    schema: PublicSchema,
    rows: Rows,
    attacker_values: Floats,
    rng: np.random.Generator,
    noise: float = _CONTROL_NOISE,
) -> Figures:
    """Trains for long on few rows. With some outcomes redrawn, even an easy table is learnt by heart."""
    redrawn = rng.integers(len(schema.classes), size=len(rows))
    rows = Rows(rows.values, np.where(rng.random(len(rows)) < noise, redrawn, rows.labels))
    members, outsiders = _random_split(rows, min(_CONTROL_ROWS, len(rows) // 2), rng)
    net = train_alone(schema, "model", None, members, _OVERFITTING, rng)
    attack = Attack(model_subject(Classifier(schema, net)), attacker_values, len(schema.classes), rng)
    return _scored(attack, members, outsiders, rng)


def _random_split(rows: Rows, first: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
    order = rng.permutation(len(rows))
    return rows.take(order[:first]), rows.take(order[first:])


def _balanced_rows(members: Rows, outsiders: Rows, rng: np.random.Generator) -> tuple[Rows, Bools]:
    rows, is_member = balanced(members, outsiders, _MOST_ROWS, rng)
    if len(rows) < _FEWEST_ROWS:
        raise InputError("too few held-out rows share a class with the training rows to measure an attack")
    return rows, is_member


def _scored(attack: Attack, members: Rows, outsiders: Rows, rng: np.random.Generator) -> Figures:
    rows, is_member = _balanced_rows(members, outsiders, rng)
    return _figures(_resampled([attack.membership(rows)], is_member, rng)[0], METRICS)


def _resampled(memberships: Sequence[Floats], is_member: Bools, rng: np.random.Generator) -> list[Floats]:
    """Each attack's metrics, on all rows and then on resamples. These are shared, so deltas are paired."""
    samples = list(resampled([np.flatnonzero(is_member), np.flatnonzero(~is_member)], _RESAMPLES, rng))
    return [
        np.array([metrics(membership[at], is_member[at]) for at in samples]) for membership in memberships
    ]


def _figures(draws: Floats, names: Sequence[str]) -> Figures:
    bounds = interval(draws).T.tolist()
    values = dict(zip(names, draws[0].tolist(), strict=False))
    return values | {"intervals": dict(zip(names, bounds, strict=False))}
