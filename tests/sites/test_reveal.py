import numpy as np
import pytest
from sklearn import metrics as reference

from scfe_sites.audit.membership_inference import METRICS, Attack, balanced, metrics
from scfe_sites.audit.shadow_models import attributions_subject, model_subject, rules_subject
from scfe_sites.data.bins import Bins
from scfe_sites.data.schema import Rows
from scfe_sites.explanations.fastshap import Explainer
from scfe_sites.explanations.rules import Rule, RuleList
from scfe_sites.training.differential_privacy.noise_schedule import Pace
from scfe_sites.training.fedavg import train_alone
from scfe_sites.training.networks import STAGES, TEACHER, Classifier, Game
from tests.support.sites import SCHEMA, rows


def coin_tosses(count, seed):
    return Rows(rows(count, seed).values, np.random.default_rng(seed + 100).integers(2, size=count))


MEMBERS = coin_tosses(80, 1)


@pytest.fixture(scope="module")
def leaky():
    """A pipeline that has learnt random outcomes by heart."""
    nets, rng = {}, np.random.default_rng(0)
    for stage, steps in zip(STAGES, (500, 800, 20), strict=True):
        teacher = nets.get(TEACHER.get(stage))
        nets[stage] = train_alone(SCHEMA, stage, teacher, MEMBERS, Pace(steps, 80, 0.01), rng)
    places = Bins.of(SCHEMA).place(MEMBERS.values)
    one_each = [
        Rule(premise={at: 1 << place for at, place in enumerate(row)}, label=label)
        for row, label in zip(places.tolist(), MEMBERS.labels.tolist(), strict=True)
    ]
    listed = RuleList.measured(one_each, 0, places, MEMBERS.labels)
    return {
        "model": model_subject(Classifier(SCHEMA, nets["model"])),
        "rules": rules_subject(SCHEMA, listed.model_copy(update={"fidelities": (1.0,) * 80 + (0.5,)})),
        "attributions": attributions_subject(Explainer(Game(SCHEMA, nets["surrogate"]), nets["explainer"])),
    }


@pytest.mark.parametrize("side", ["model", "rules", "attributions"])
def test_each_attack_catches_members_and_nobody_else(leaky, side):
    rng = np.random.default_rng(0)
    attack = Attack(leaky[side], rows(600, 2).values, 2, rng)

    def auc(members):
        trial, is_member = balanced(members, coin_tosses(2000, 3), 2000, rng)
        return metrics(attack.membership(trial), is_member)[METRICS.index("auc")]

    assert auc(MEMBERS) > 0.6
    assert auc(coin_tosses(2000, 4)) == pytest.approx(0.5, abs=0.04)


def test_the_figures_are_scikit_learns():
    rng = np.random.default_rng(0)
    is_member = np.arange(1000) < 500
    membership = (rng.random(1000) * 0.8 + 0.2 * is_member).round(2)
    guesses = membership > 0.5
    false_rates, true_rates, _ = reference.roc_curve(is_member, membership, drop_intermediate=False)
    assert metrics(membership, is_member) == pytest.approx(
        [
            reference.accuracy_score(is_member, guesses),
            *reference.precision_recall_fscore_support(is_member, guesses, average="binary")[:3],
            reference.roc_auc_score(is_member, membership),
            true_rates[false_rates <= 0.01].max(),
        ]
    )


def test_members_and_others_are_balanced_in_each_class():
    skewed = Rows(rows(300).values, (np.arange(300) < 30).astype(np.int64))
    trial, is_member = balanced(skewed, rows(200, 1), 5000, np.random.default_rng(0))
    assert np.bincount(trial.labels[is_member]).tolist() == np.bincount(trial.labels[~is_member]).tolist()
    assert trial.labels[is_member].sum() == 30
