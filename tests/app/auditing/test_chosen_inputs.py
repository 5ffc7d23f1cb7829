"""A party that chooses its inputs gains nothing under the default policy, and does under the earlier one."""

import time

import numpy as np
import pytest

from scfe.auditing.chosen_inputs import attacks
from scfe.auditing.chosen_inputs.attacks import ATTACKS
from scfe.auditing.chosen_inputs.measure import measure_chosen_inputs
from scfe.auditing.chosen_inputs.testbed import Trial
from scfe_bob.query.bob_steps import QueryJob
from scfe_core.config.sections.study_and_policy import Policy
from scfe_joint.training import train_model_and_generator
from scripts.benchmarks.chosen_inputs import EARLIER
from tests.support.rehearsals import people

pytestmark = pytest.mark.slow


def measured(name, policy):
    frame = people(320)
    trial = Trial(policy, "income", frame["income"].to_numpy(), frame[["rooms"]].to_numpy(float))
    return measure_chosen_inputs(trial, [name])[0]


@pytest.mark.parametrize("name", ATTACKS)
def test_nothing_is_learnt_without_consent_under_the_default_policy(name):
    found = measured(name, Policy())
    assert found.without_consent.gain.value <= 0.02
    if found.with_consent:  # one bit halves the range at best, which explains three quarters of the variance
        assert found.with_consent.score.value < 0.85


@pytest.mark.parametrize(
    ("name", "changes", "least"),
    [
        ("proxy_outcome", {}, 0.9),
        ("edited_weights", {}, 0.8),
        ("edited_column", {"release": "decision"}, 0.9),
        ("alices_scores", {"require_consent": True}, 0.9),
        ("counted_options", {}, 0.9),
    ],
)
def test_the_same_attack_succeeds_under_the_earlier_policy(name, changes, least):
    found = measured(name, EARLIER.model_copy(update=changes)).without_consent
    assert found.is_leak and found.score.value > least


def test_bob_would_find_who_has_an_outcome_if_only_they_were_split(monkeypatch):
    """No policy brings this leak back, so the test plants it."""
    with_outcome = np.flatnonzero(np.arange(320) % 3 > 0)
    monkeypatch.setattr(
        train_model_and_generator, "split_rows", lambda *_: (with_outcome[40:], with_outcome[:40])
    )
    assert measured("own_state", Policy()).without_consent.score.value == 1


def test_bob_would_read_an_outcome_if_he_were_given_the_score(monkeypatch):
    """No policy gives it to him, so the test hands him Alice's."""
    monkeypatch.setattr(attacks, "_model", lambda nodes, _, real=attacks._model: real(nodes, "alice"))
    found = measured("bobs_scores", EARLIER).without_consent
    assert found.score.value == 1 and found.gain.value > 0.1


def test_alice_would_time_a_step_of_bobs_that_depended_on_his_row(monkeypatch):
    """No policy lifts his deadlines, so the test plants a step that is slower for a full row."""

    def rows(job, real=QueryJob.rows):
        model, rows = real(job)
        time.sleep(1.5 * np.isfinite(model.people.values[rows]).all())
        return model, rows

    monkeypatch.setattr(QueryJob, "rows", rows)
    monkeypatch.setattr(attacks, "_ONE_BY_ONE", 8)
    found = measured("timing", EARLIER)
    assert found.without_consent.score.value == found.with_consent.score.value == 1
