import numpy as np
import pytest
import torch
from opacus.accountants import RDPAccountant
from torch.nn.utils import parameters_to_vector

from scfe_core.errors import RefusalError
from scfe_sites.config import Plan, SitePolicy
from scfe_sites.site.privacy_budget import Account
from scfe_sites.training.differential_privacy import gaussian_noise
from scfe_sites.training.differential_privacy.accounting import Charge, epsilon_of
from scfe_sites.training.differential_privacy.dp_sgd import PrivateDescent
from scfe_sites.training.differential_privacy.noise_schedule import (
    Pace,
    Privacy,
    costs_of,
    pace_of,
    rounds_of,
)
from scfe_sites.training.differential_privacy.noisy_histograms import count_rows
from scfe_sites.training.fastshap_losses import Batch, objective
from scfe_sites.training.fedavg import average
from scfe_sites.training.local_step import as_module, local_step
from scfe_sites.training.networks import STAGES, TEACHER, Net, encode
from tests.support.sites import SCHEMA, random_net, rows

CHARGE = Charge(noise_multiplier=4, sample_rate=1, steps=1)  # epsilon 1.0 once, 1.5 twice and 1.8 three times


def batch_of(stage, count):
    data, teacher = rows(count + 1), random_net(TEACHER[stage]) if stage in TEACHER else None
    inputs = encode(SCHEMA, data.values)[:count]
    return objective(SCHEMA, stage, teacher)(inputs, data.labels[:count], np.random.default_rng(0))


def private_gradient(stage, batch, privacy):
    """The sum over the batch, as the optimizer sees it."""
    module = as_module(random_net(stage))
    PrivateDescent(module, Pace(1, 1, 0.01), privacy)(batch)
    return parameters_to_vector(weights.grad for weights in module.parameters()).numpy()


@pytest.mark.filterwarnings("error:Full backward hook")
@pytest.mark.parametrize("stage", STAGES)
def test_a_private_step_sums_each_records_clipped_gradient(stage, monkeypatch):
    monkeypatch.setattr(gaussian_noise, "os_normal", np.zeros)
    batch, module = batch_of(stage, 12), as_module(random_net(stage))
    losses = batch.losses(module(torch.from_numpy(batch.inputs)))
    each = (torch.autograd.grad(loss, list(module.parameters()), retain_graph=True) for loss in losses)
    gradients = np.array([parameters_to_vector(gradient).numpy() for gradient in each])
    norms = np.linalg.norm(gradients, axis=1, keepdims=True)
    clip = float(np.median(norms))
    expected = (gradients * np.minimum(1, clip / norms)).sum(axis=0)
    assert private_gradient(stage, batch, Privacy(1, clip, 1)) == pytest.approx(expected, abs=1e-4 * clip)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("spoilt", "by"), [("input", np.nan), ("input", 3e38), ("loss", np.nan), ("loss", np.inf), ("loss", 1e30)]
)
def test_a_row_whose_gradient_is_not_finite_adds_nothing(stage, spoilt, by, monkeypatch):
    monkeypatch.setattr(gaussian_noise, "os_normal", np.zeros)
    batch, privacy = batch_of(stage, 6), Privacy(1, 0.01, 1)

    def gradient(first_input, first_loss):
        inputs, factors = batch.inputs.copy(), torch.tensor([first_loss, 1, 1, 1, 1, 1])
        inputs[0] = first_input
        return private_gradient(
            stage, Batch(inputs, lambda outputs: factors * batch.losses(outputs)), privacy
        )

    without = gradient(batch.inputs[0], 0)
    assert np.linalg.norm(without) > 0.001
    assert np.array_equal(gradient(by, 1) if spoilt == "input" else gradient(batch.inputs[0], by), without)


def test_a_noisy_gradient_has_no_low_bits_that_could_tell_of_the_rows():
    units = private_gradient("model", batch_of("model", 12), Privacy(1, 1, 1)) * 2**16
    assert np.array_equal(units, units.round())


@pytest.mark.parametrize("stage", STAGES)
def test_an_empty_batch_gives_noise_of_the_charged_size_whatever_the_seed(stage):
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        draws.append(private_gradient(stage, batch_of(stage, 0), Privacy(2, clip_norm=3, sample_rate=1)))
    assert draws[0].std() == pytest.approx(6, rel=0.08)
    assert abs(np.corrcoef(draws)[0, 1]) < 0.12


def test_private_batches_are_poisson_samples_at_the_charged_rate():
    data, sizes = rows(400), []

    def noting(inputs, labels, rng):
        sizes.append(len(inputs))
        return Batch(inputs, lambda outputs: outputs.sum(dim=1))

    inputs, rng = encode(SCHEMA, data.values), np.random.default_rng(0)
    pace, privacy = Pace(60, 150, 0.001), Privacy(1, 1, sample_rate=0.25)  # as if the noisy count were 600
    local_step(random_net("model"), inputs, data.labels, noting, pace, privacy, rng)
    assert len(sizes) == 60
    assert np.mean(sizes) == pytest.approx(100, abs=6)
    assert np.std(sizes) > 4


def test_histograms_have_the_charged_sensitivity_and_noise(model):
    values = rows(300).values
    exact = count_rows(model, values, None)
    sensitivity = np.linalg.norm(exact - count_rows(model, values[1:], None))
    assert sensitivity == pytest.approx(2)
    assert np.std(count_rows(model, values, 5) - exact) == pytest.approx(5 * sensitivity, rel=0.15)


def test_noisy_counts_are_whole_and_even_a_zeros_sign_tells_nothing(model):
    counts = count_rows(model, rows(300).values, 0.5)
    assert np.array_equal(counts, counts.round())
    assert counts.min() < 0
    assert not np.signbit(counts[counts == 0]).any()


@pytest.mark.parametrize(("epsilon", "count"), [(0.05, 40), (3, 2600), (10, 100_000)])
def test_a_plan_costs_its_epsilon_over_all_stages(epsilon, count):
    plan = Plan(epsilon=epsilon)
    costs, accountant = costs_of(plan, count), RDPAccountant()
    accountant.history = [(charge.noise_multiplier, 1, 1) for charge in (costs.count, costs.statistics)]
    for stage in STAGES:
        pace = pace_of(plan, stage, 0, count)
        steps = pace.steps * rounds_of(plan, stage)
        accountant.history.append((costs.privacy(stage).noise_multiplier, pace.batch_size / count, steps))
    spent = accountant.get_epsilon(plan.delta, alphas=[*range(2, 33), 64, 128, 192, 256, 512])
    assert 0.95 * epsilon < spent <= epsilon
    assert costs.count == costs_of(plan, 1).count


def test_averaging_weighs_sites_by_their_rows():
    nets = [Net((1, 1), np.array(weights, np.float32)) for weights in ([0, 4], [4, 0])]
    assert average(nets, [100, 300]).weights.tolist() == [3, 1]


def test_the_budget_counts_all_runs_and_survives_a_restart(tmp_path):
    policy, plan = SitePolicy(max_epsilon=1.6), Plan(epsilon=3)
    for run in ("first", "second"):
        assert Account(tmp_path, policy).spend("alice", run, plan, "weights", CHARGE) == epsilon_of(
            [CHARGE], 1e-5
        )
    account = Account(tmp_path, policy)
    with pytest.raises(RefusalError, match=r"policy allows 1\.6"):
        account.admit("third", [CHARGE])
    with pytest.raises(RefusalError, match=r"policy allows 1\.6"):
        account.spend("alice", "second", plan, "weights", CHARGE)
    account.admit("second", [CHARGE])  # a site that dials back in is not charged twice for its plan
    assert Account(tmp_path, policy).spent() == epsilon_of([CHARGE] * 2, 1e-5)


def test_a_run_cannot_go_past_its_own_plan(tmp_path):
    account, plan = Account(tmp_path, SitePolicy(max_epsilon=100)), Plan(epsilon=1.2)
    account.spend("alice", "run", plan, "weights", CHARGE)
    with pytest.raises(RefusalError, match="used up"):
        account.spend("alice", "run", plan, "weights", CHARGE)


def test_a_release_without_privacy_needs_consent_and_leaves_no_bound(tmp_path):
    with pytest.raises(RefusalError, match="requires an epsilon"):
        Account(tmp_path, SitePolicy()).spend("alice", "run", Plan(), "weights", None)
    assert Account(tmp_path, SitePolicy()).spent() == 0
    Account(tmp_path, SitePolicy(allow_non_private=True)).spend("alice", "run", Plan(), "weights", None)
    assert Account(tmp_path, SitePolicy()).spent() is None
