"""Alice and Bob find the same one of several helpers for each job."""

from contextlib import contextmanager

import pytest
import yaml

from scfe import Alice, PeerError
from scfe_bob.server import Bob
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig, HelperConfig
from scfe_core.processes.launch import free_addresses
from scfe_helper.server import Helper
from tests.support.rehearsals import copied
from tests.support.servers import listening
from tests.support.workers import shared_workers


@contextmanager
def running(rehearsal, hers, his, started, timeout=20):
    """Gives Alice, and the addresses of the helpers that have heard from her."""
    for role, (address, *replicas) in (("alice", hers), ("bob", his)):
        config = yaml.safe_load(rehearsal.config(role).read_text())
        config["peers"]["helper"] |= {"address": address, "replicas": replicas}
        rehearsal.config(role).write_text(yaml.safe_dump(config))
    config, used = load_config(rehearsal.config("helper"), HelperConfig), set()
    nodes = [
        Helper(
            config.model_copy(update={"listen": own, "timeout": timeout}), lambda *_, own=own: used.add(own)
        )
        for own in started
    ]
    nodes.append(Bob(load_config(rehearsal.config("bob"), BobConfig)))
    with (
        shared_workers(),
        listening([own.server for own in nodes], [own.serve for own in nodes]),
        Alice(rehearsal.config("alice"), progress=False) as alice,
    ):
        yield alice, used


def test_jobs_are_spread_over_the_helpers_that_are_up(tiny_rehearsal, tmp_path):
    addresses = free_addresses(3)
    with running(copied(tiny_rehearsal, tmp_path / "r"), addresses, addresses, addresses[1:]) as (
        alice,
        used,
    ):
        predictions = set()
        for jobs in range(60):  # a helper gets a third of the jobs or more, so it is missed once in 10^10
            predictions.add(alice.predict("0001")[0].prediction)
            if jobs >= 8 and len(used) == 2:
                break
    assert (used, len(predictions)) == (set(addresses[1:]), 1)


def test_parties_that_wait_at_different_helpers_do_not_wait_for_ever(tiny_rehearsal, tmp_path):
    addresses = free_addresses(2)
    with (
        running(copied(tiny_rehearsal, tmp_path / "r"), addresses, addresses[::-1], addresses, 1) as (
            alice,
            _,
        ),
        pytest.raises(PeerError),
    ):
        alice.predict("0001")
