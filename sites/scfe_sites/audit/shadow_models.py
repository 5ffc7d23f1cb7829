"""What REVEAL attacks: the three things that can be published, and an attacker's imitation of each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from scfe_core.type_aliases import Floats
from scfe_sites.data.bins import Bins
from scfe_sites.data.schema import PublicSchema, Rows
from scfe_sites.explanations.fastshap import Explainer
from scfe_sites.explanations.rules import RuleList
from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.fedavg import train_alone
from scfe_sites.training.networks import Classifier, Game, Net, Stage, encode

Outputs = Callable[[Floats], Floats]
"""From rows to what the attacker sees of each: a probability per class, and then anything else."""

# Long enough for a shadow to overfit, or the attack would have no difference to learn.
_SHADOW_PACE = {
    "model": Pace(240, 64, 0.01),
    "surrogate": Pace(240, 128, 0.006),
    "explainer": Pace(100, 32, 0.004),
}


@dataclass(frozen=True)
class Subject:
    outputs: Outputs
    imitate: Callable[[Rows, np.random.Generator], Outputs]
    """Trains a shadow on the given rows."""


def model_subject(model: Classifier) -> Subject:
    def outputs_of(classifier: Classifier) -> Outputs:
        return lambda values: classifier.probabilities(values).astype(np.float64)

    def imitate(rows: Rows, rng: np.random.Generator) -> Outputs:
        return outputs_of(Classifier(model.schema, _train(model.schema, "model", None, rows, rng)))

    return Subject(outputs_of(model), imitate)


def rules_subject(schema: PublicSchema, rules: RuleList) -> Subject:
    """Its shadows are decision trees of the same size."""
    bins, classes = Bins.of(schema), len(schema.classes)

    def imitate(rows: Rows, rng: np.random.Generator) -> Outputs:
        tree = DecisionTreeClassifier(
            max_leaf_nodes=max(2, len(rules.rules) + 1), random_state=rng.integers(2**31)
        )
        tree.fit(encode(schema, rows.values), rows.labels)
        return lambda values: tree.predict_proba(encode(schema, values)) @ np.eye(classes)[tree.classes_]

    return Subject(lambda values: rules.probabilities(bins.place(values), classes), imitate)


def attributions_subject(explainer: Explainer) -> Subject:
    """The attacker sees the vector's sums, which give the surrogate's probabilities, and its shape."""
    schema = explainer.game.schema

    def outputs_of(source: Explainer) -> Outputs:
        def outputs(values: Floats) -> Floats:
            vectors = source.attribute(values)
            implied = np.clip(source.game.worth_of_none() + vectors.sum(axis=1), 1e-6, 1)
            flat = np.abs(vectors).reshape(len(values), -1)
            return np.column_stack([implied, flat.sum(axis=1), flat.max(axis=1), vectors.var(axis=(1, 2))])

        return outputs

    def imitate(rows: Rows, rng: np.random.Generator) -> Outputs:
        surrogate = _train(schema, "surrogate", _train(schema, "model", None, rows, rng), rows, rng)
        return outputs_of(
            Explainer(Game(schema, surrogate), _train(schema, "explainer", surrogate, rows, rng))
        )

    return Subject(outputs_of(explainer), imitate)


def _train(
    schema: PublicSchema, stage: Stage, teacher: Net | None, rows: Rows, rng: np.random.Generator
) -> Net:
    return train_alone(schema, stage, teacher, rows, _SHADOW_PACE[stage], rng, int(rng.integers(2**31)))
