"""Checks the Compose demo of two containers without an engine."""

import runpy
import shlex
from pathlib import Path

import pytest
import yaml

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.config.value_types import split_address
from scfe_core.wire.tls import Endpoint, contact
from scfe_joint.data.own_table import read_own_table

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.pair.yml").read_text())["services"]
PARTIES = {kind.role: kind for kind in (AliceConfig, BobConfig)}


@pytest.fixture(scope="module")
def volumes(tmp_path_factory):
    folder, set_up = (
        tmp_path_factory.mktemp("volumes"),
        runpy.run_path(str(ROOT / "docker" / "pair.py"))["set_up"],
    )
    for role in PARTIES:
        for own in (folder / role, folder / "cards" / role):
            own.mkdir(parents=True)
        config = (ROOT / "docker" / f"pair-{role}.yaml").read_text()
        (folder / f"{role}.yaml").write_text(config.replace("/party/", f"{role}/").replace("/cards", "cards"))
        set_up(role, folder / role, folder / "cards")
        key = (folder / role / f"{role}.key").read_bytes()
        set_up(role, folder / role, folder / "cards")
        assert (folder / role / f"{role}.key").read_bytes() == key
    return folder


def test_there_are_two_unprivileged_containers_that_share_only_cards():
    assert SERVICES.keys() == PARTIES.keys()
    for role, peer in (("alice", "bob"), ("bob", "alice")):
        assert not {"user", "ports", "privileged", "cap_add"} & SERVICES[role].keys()
        mounts = {f"{role}:/party", f"{role}-card:/cards/{role}", f"{peer}-card:/cards/{peer}:ro"}
        assert set(SERVICES[role]["volumes"]) == mounts
        assert f"/cards/{role}" in (ROOT / "Dockerfile").read_text()


def test_only_a_card_is_published(volumes):
    assert sorted(file.name for file in volumes.glob("cards/*/*")) == ["alice.card", "bob.card"]


def test_the_configs_name_no_helper_and_fit_the_services(volumes):
    configs = {role: load_config(volumes / f"{role}.yaml", kind) for role, kind in PARTIES.items()}
    words = shlex.split(SERVICES["alice"]["command"][-1])
    for role, config in configs.items():
        assert not config.has_helper
        assert Endpoint.of(config).card.role == role
        assert f"/demo/pair-{role}.yaml" in SERVICES[role]["command"][-1]
        assert words[words.index("--id") + 1] in read_own_table(config).table.ids
    assert contact(configs["alice"], "bob").address == f"bob:{split_address(configs['bob'].listen)[1]}"
