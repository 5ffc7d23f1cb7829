"""The coordinator and real site servers, in threads over loopback TLS."""

import itertools
import threading
import time

import numpy as np
import pytest

from scfe_core.errors import PeerError, StateError
from scfe_core.wire.keys_and_certificates import create_identity
from scfe_sites.config import SitePolicy
from scfe_sites.coordinator import training
from scfe_sites.coordinator.send_model_to_sites import deliver
from scfe_sites.coordinator.site_sessions import Connector, SiteSessions
from scfe_sites.messages import Answer, Proposal, Round, receive_net, send_net
from scfe_sites.results.federated_model import load_release
from scfe_sites.site import server
from scfe_sites.site.privacy_budget import Account
from scfe_sites.training import fedavg
from scfe_sites.training.differential_privacy import gaussian_noise
from scfe_sites.training.differential_privacy.accounting import Charge
from scfe_sites.training.differential_privacy.noise_schedule import Pace, costs_of
from scfe_sites.training.networks import STAGES, Net
from tests.support.records import ledger_in
from tests.support.sites import changed, rehearse, serving, short_plan

RUN = "20250101-000000000-abcdef"


@pytest.fixture(autouse=True)
def _brief_preparation(monkeypatch):
    monkeypatch.setattr(fedavg, "_WARM_UP", dict.fromkeys(STAGES, Pace(4, 8, 0.001)))
    monkeypatch.setattr(training, "SYNTHETIC_ROWS", 500)


def coordinator(rehearsal, epsilon=None, **settings):
    return changed(rehearsal.coordinator, plan=short_plan(epsilon), **settings)


def test_a_private_run_spends_its_epsilon_once(tmp_path, monkeypatch):
    rehearsal, seen_by_trees, grow_tree = rehearse(tmp_path, epsilon=2), [], server.grow_tree
    config = coordinator(rehearsal, epsilon=2)

    def watched(model, values, rng):
        seen_by_trees.extend(map(tuple, values))
        return grow_tree(model, values, rng)

    monkeypatch.setattr(server, "grow_tree", watched)
    with serving(rehearsal.sites):
        release, sites = training.train(config)
    with serving(rehearsal.sites), pytest.raises(PeerError, match=r"site-1 refused: .* its policy allows 2"):
        training.train(config)
    assert 1.95 < release.summary.epsilon_spent <= 2
    assert np.array_equal(release.histograms, release.histograms.round())
    assert release.histograms.min() < 0
    for site, told in zip(rehearsal.sites, sites, strict=True):
        assert Account(site.state, site.policy).spent() == told["epsilon_spent"]
        assert [entry.action for entry in ledger_in(site.state).entries()] == [
            "row count",
            *["model weights"] * 2,
            *["histograms and rules", "surrogate weights", "explainer weights", "run"],
        ]
        assert len(set(seen_by_trees) & set(map(tuple, server.Site(site).rows.values))) <= 3  # by chance


def test_the_row_count_is_noised_charged_once_and_alone_sets_the_schedule(tmp_path, monkeypatch):
    rehearsal, paces, step = rehearse(tmp_path, count=800, sites=2, epsilon=2), set(), server.local_step
    config, schema = coordinator(rehearsal, epsilon=2), server.Site(rehearsal.sites[0]).schema
    proposal = Proposal(model=RUN, schema_digest=schema.digest, plan=config.plan)

    def watched(net, inputs, labels, goal, pace, privacy, rng):
        paces.add((len(inputs), pace.batch_size, privacy.sample_rate))
        return step(net, inputs, labels, goal, pace, privacy, rng)

    def counts_told(deviations):
        monkeypatch.setattr(gaussian_noise, "os_normal", lambda shape: np.full(shape, deviations))
        with serving(rehearsal.sites), SiteSessions(Connector(config), config, proposal) as sessions:
            sessions.connect()
            return [answer.rows for answer, _ in one_round(sessions, schema).values()]

    monkeypatch.setattr(server, "local_step", watched)
    with serving(rehearsal.sites), SiteSessions(Connector(config), config, proposal) as sessions:
        sessions.connect()
    assert [ledger_in(site.state).entries() for site in rehearsal.sites] == [[], []]
    told = round(320 + 2 * costs_of(config.plan, 1).count.noise_multiplier)
    assert told > 340
    assert counts_told(2.0) == counts_told(-1.0) == [told, told]  # the second time, after a restart
    assert paces == {(320, 256, 256 / told)}
    costs = costs_of(config.plan, told)
    charges = [Charge.model_validate_json(e.detail) for e in ledger_in(rehearsal.sites[0].state).entries()]
    assert charges == [changed(costs.count, noisy_rows=told), *[costs.per_round["model"]] * 2]


def test_an_absent_site_is_left_out_and_gets_the_model_later(tmp_path):
    rehearsal = rehearse(tmp_path)
    config, (*present, absent) = coordinator(rehearsal, timeout=3), rehearsal.sites
    with serving(present):
        release, sites = training.train(config)
        assert deliver(config, release) == {"site-1": True, "site-2": True, "site-3": False}
    assert [(site["rows"], site["rounds_missed"]) for site in sites] == [(160, 0), (160, 0), (None, 5)]
    with pytest.raises(StateError, match="no federated model"):
        load_release(absent.state)
    with serving([absent]):
        assert deliver(config, load_release(config.state))["site-3"]
    copy = load_release(absent.state)
    assert copy.summary == release.summary
    assert copy.histograms is None
    assert all(np.array_equal(copy.nets[stage].weights, release.nets[stage].weights) for stage in STAGES)


def crash(net):
    raise RuntimeError


def poison(net):
    return Net(net.sizes, np.full_like(net.weights, np.nan))


def diverge(net):
    return Net(net.sizes, net.weights + 1e6)


def fail_once(monkeypatch, fault):
    calls, step = itertools.count(), server.local_step
    monkeypatch.setattr(
        server, "local_step", lambda net, *rest: fault(net) if next(calls) == 3 else step(net, *rest)
    )


@pytest.mark.parametrize("fault", [crash, poison, diverge])
def test_a_site_that_fails_in_a_round_is_left_out_and_comes_back(tmp_path, monkeypatch, fault):
    rehearsal = rehearse(tmp_path)
    fail_once(monkeypatch, fault)
    config = coordinator(rehearsal)
    with serving(rehearsal.sites):
        schema = server.Site(rehearsal.sites[0]).schema
        with SiteSessions(
            Connector(config), config, Proposal(model=RUN, schema_digest=schema.digest, plan=config.plan)
        ) as sessions:
            sessions.connect()
            sizes = [len(one_round(sessions, schema)) for _ in range(2)]
            while len(one_round(sessions, schema)) < 3:
                assert sum(sessions.missed.values()) < 300
                time.sleep(0.05)
    assert sizes == [3, 2]


def one_round(sessions, schema):
    def request(link):
        link.send(Round(stage="model", number=0))
        send_net(link, "model", fedavg.first_net(schema, "model", 0))

    return sessions.ask(request, lambda link: (link.receive(Answer), receive_net(link, schema, "model")))


def test_a_late_site_ends_the_run_below_the_minimum(tmp_path, monkeypatch):
    rehearsal, is_over = rehearse(tmp_path), threading.Event()
    fail_once(monkeypatch, lambda net: is_over.wait(60) and net)
    config = coordinator(rehearsal, min_sites=3, round_timeout=2)
    with (
        serving(rehearsal.sites),
        pytest.raises(PeerError, match=r"(?s)too few sites.*did not answer within 2"),
    ):
        training.train(config)
    is_over.set()
    with pytest.raises(StateError, match="no federated model"):
        load_release(config.state)


def test_nothing_is_released_unless_enough_sites_admit_the_run(tmp_path):
    rehearsal = rehearse(tmp_path / "sites", sites=4)
    willing, strict, other_schema, other_coordinator = rehearsal.sites
    other_schema.public_schema.write_text(other_schema.public_schema.read_text().replace("basic", "simple"))
    create_identity("alice", tmp_path / "other.key", other_coordinator.coordinator)
    sites = [willing, changed(strict, policy=SitePolicy()), other_schema, other_coordinator]
    with serving(sites), pytest.raises(PeerError) as failure:
        training.train(coordinator(rehearsal))
    assert "site-2 refused: its policy requires an epsilon" in str(failure.value)
    assert "site-3 refused: its public schema differs" in str(failure.value)
    assert "did not accept our certificate" in str(failure.value)
    assert [[e.outcome for e in ledger_in(s.state).entries()] for s in sites] == [
        [],
        ["refused"],
        ["refused"],
        [],
    ]


def test_a_site_takes_part_in_one_run_at_a_time(tmp_path):
    rehearsal = rehearse(tmp_path, sites=2)
    config, sites = (
        coordinator(rehearsal),
        [changed(s, timeout=2) for s in rehearsal.sites],
    )
    proposal = Proposal(model=RUN, schema_digest=server.Site(sites[0]).schema.digest, plan=config.plan)
    with serving(sites), SiteSessions(Connector(config), config, proposal) as first:
        first.connect()
        with pytest.raises(PeerError, match="busy with another run"):
            training.train(config)
