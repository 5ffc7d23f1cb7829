"""Checks the Compose example with replicas without an engine."""

import runpy
import ssl
from pathlib import Path

import yaml

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.http.server import read_token

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.replicas.yml").read_text())["services"]


def mounted(service):
    return {volume.split(":")[0] for volume in SERVICES[service]["volumes"]}


def reaches(one, other):
    return bool(set(SERVICES[one]["networks"]) & set(SERVICES[other]["networks"]))


def test_the_parties_share_no_volume_and_reach_only_their_own_database():
    assert [SERVICES[role]["deploy"]["replicas"] for role in ("alice", "bob")] == [2, 2]
    assert mounted("alice").isdisjoint(mounted("bob"))
    assert reaches("alice", "alice-db") and reaches("bob", "bob-db") and reaches("alice", "bob-balancer")
    for one, other in (("alice", "bob"), ("alice", "bob-db"), ("bob", "alice-db"), ("helper-1", "bob-db")):
        assert not reaches(one, other)


def test_the_configs_fit_what_the_set_up_makes(tmp_path):
    for name in ("alice", "bob", "alice-secrets", "bob-secrets"):
        (tmp_path / name).mkdir()
    runpy.run_path(str(ROOT / "docker" / "replicas" / "set_up.py"))["set_up"](tmp_path)
    configs = []
    for kind in (AliceConfig, BobConfig):
        text = (ROOT / "docker" / "replicas" / f"{kind.role}.yaml").read_text()
        text = text.replace("/party/", f"{kind.role}/").replace("/secrets/", f"{kind.role}-secrets/")
        (tmp_path / "config.yaml").write_text(text)
        configs.append(config := load_config(tmp_path / "config.yaml", kind))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(config.service.tls_certificate, config.service.tls_key)
    alice, bob = configs
    assert (
        len({*(read_token(own.service) for own in configs), *(own.records.password for own in configs)}) == 4
    )
    helpers = [(own.peers["helper"].address, *own.peers["helper"].replicas) for own in configs]
    assert helpers == [("helper-1:7002", "helper-2:7002")] * 2
    assert alice.peers["bob"].address.partition(":")[0] in SERVICES and bob.policy == Policy()
