"""Membership inference with shadow models (Shokri and others, 2017), and how to score it."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scfe_core.type_aliases import Bools, Floats
from scfe_sites.audit.shadow_models import Outputs, Subject
from scfe_sites.data.schema import Rows

METRICS = ("accuracy", "precision", "recall", "f1", "auc", "tpr_at_1_percent_fpr")
_SHADOWS = 3
_SHADOW_ROWS = 300
_LEAST_PROBABILITY = 1e-30


class Attack:
    """Trains shadows on rows that the subject has labelled, and on them an attack model per class."""

    def __init__(
        self, subject: Subject, attacker_values: Floats, classes: int, rng: np.random.Generator
    ) -> None:
        self._subject, self._classes = subject, classes
        # Drawn labels, unlike the likeliest ones, are as noisy as real outcomes.
        odds = subject.outputs(attacker_values)[:, :classes].cumsum(axis=1)
        labelled = Rows(attacker_values, (odds < rng.random((len(odds), 1)) * odds[:, -1:]).sum(axis=1))
        size, seen, evidence = min(_SHADOW_ROWS, len(labelled) // 2), [], []
        for _ in range(_SHADOWS):
            seen.append(labelled.take(rng.permutation(len(labelled))[: 2 * size]))
            evidence.append(self._evidence(subject.imitate(seen[-1].take(np.arange(size)), rng), seen[-1]))
        was_in, labels = np.tile(np.arange(2 * size) < size, _SHADOWS), Rows.join(seen).labels
        self._attack_models = {
            label: make_pipeline(
                StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500)
            ).fit(np.vstack(evidence)[labels == label], was_in[labels == label])
            for label in np.intersect1d(labels[was_in], labels[~was_in])
        }

    def membership(self, rows: Rows) -> Floats:
        """For each row, the attacker's probability that it was trained on."""
        evidence, membership = self._evidence(self._subject.outputs, rows), np.full(len(rows), 0.5)
        for label, attack_model in self._attack_models.items():
            if (chosen := rows.labels == label).any():
                membership[chosen] = attack_model.predict_proba(evidence[chosen])[:, 1]
        return membership

    def _evidence(self, outputs: Outputs, rows: Rows) -> Floats:
        seen, is_true = outputs(rows.values), rows.labels[:, None] == np.arange(self._classes)
        probabilities = seen[:, : self._classes]
        true, others = probabilities[is_true], (probabilities * ~is_true).sum(axis=1)
        margin = np.log(np.maximum(true, _LEAST_PROBABILITY) / np.maximum(others, _LEAST_PROBABILITY))
        return np.column_stack([true, np.arcsinh(margin), seen[:, self._classes :]])


def balanced(members: Rows, others: Rows, most: int, rng: np.random.Generator) -> tuple[Rows, Bools]:
    """As many members as others, in every class, so that the outcome alone says nothing."""
    members, others = (rows.take(rng.permutation(len(rows))[:most]) for rows in (members, others))
    pairs = [
        [np.flatnonzero(rows.labels == label) for rows in (members, others)]
        for label in np.unique(members.labels)
    ]
    inside, outside = (
        np.concatenate([pair[side][: min(map(len, pair))] for pair in pairs]) for side in (0, 1)
    )
    return Rows.join([members.take(inside), others.take(outside)]), np.arange(2 * len(inside)) < len(inside)


def metrics(membership: Floats, is_member: Bools) -> Floats:
    """In the order of `METRICS`."""
    inside, outside = membership[is_member], np.sort(membership[~is_member])
    true_positives, false_positives = np.count_nonzero(inside > 0.5), np.count_nonzero(outside > 0.5)
    below, at_most = np.searchsorted(outside, inside, "left"), np.searchsorted(outside, inside, "right")
    return np.array(
        [
            (true_positives + len(outside) - false_positives) / len(membership),
            true_positives / (true_positives + false_positives or 1),
            true_positives / len(inside),
            2 * true_positives / (true_positives + false_positives + len(inside)),
            (below + at_most).mean() / (2 * len(outside)),
            np.mean(inside > outside[-1 - len(outside) // 100]),
        ]
    )
