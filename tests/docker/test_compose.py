"""Checks the Compose demo without an engine: its files, and its two scripts."""

import runpy
import shlex
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, HelperConfig
from scfe_core.config.value_types import split_address
from scfe_core.wire.tls import Endpoint, contact
from scfe_joint.data.own_table import read_own_table

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PARTIES = {kind.role: kind for kind in (AliceConfig, BobConfig, HelperConfig)}


def script(name):
    return runpy.run_path(str(ROOT / "docker" / name))


def mounted(service):
    return {volume.split(":")[0] for volume in SERVICES[service]["volumes"]}


@pytest.fixture(scope="module")
def volumes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    for role in PARTIES:
        (folder / role).mkdir()
        config = (ROOT / "docker" / f"{role}.yaml").read_text()
        (folder / f"{role}.yaml").write_text(config.replace("/party/", f"{role}/"))
    script("set_up.py")["set_up"](folder)
    return folder


def test_the_helper_has_an_image_of_its_own_and_none_is_pulled():
    built = {service["image"]: service["build"] for service in SERVICES.values() if "build" in service}
    assert built.keys() == {service["image"] for service in SERVICES.values()}
    assert built[SERVICES["helper"]["image"]]["target"] == "helper"
    assert built[SERVICES["alice"]["image"]] == built[SERVICES["bob"]["image"]] == "."
    assert {service["pull_policy"] for service in SERVICES.values()} == {"build", "never"}


@pytest.mark.parametrize("role", PARTIES)
def test_a_party_is_checked_unprivileged_and_shares_no_volume(role):
    service = SERVICES[role]
    assert service["healthcheck"]["test"]
    assert not {"user", "ports", "privileged", "cap_add"} & service.keys()
    assert all(mounted(role).isdisjoint(mounted(other)) for other in PARTIES if other != role)


def test_the_step_that_runs_as_root_sees_no_key_and_follows_the_others_success():
    assert [name for name, service in SERVICES.items() if "user" in service] == ["report"]
    assert mounted("report").isdisjoint(mounted("setup"))
    assert SERVICES["report"]["depends_on"]["person"]["condition"] == "service_completed_successfully"
    assert SERVICES["person"]["depends_on"]["alice"]["condition"] == "service_completed_successfully"


def test_alice_gets_the_persons_token_and_never_their_code():
    *_, code_file, token_file = SERVICES["consent"]["command"]
    assert mounted("consent") & mounted("alice") == {Path(token_file).parent.name}
    assert Path(code_file).parent.name in mounted("person") - mounted("alice")


@pytest.mark.parametrize(
    ("image", "files"),
    [
        ("node", {"/requirements.txt", "/all", "docker"}),
        ("helper", {"docker/helper-requirements.txt", "/helper", "docker/lifeline.py", "docker/helper.yaml"}),
    ],
)
def test_an_image_is_not_root_and_copies_no_package_folder(image, files):
    stage = (ROOT / "Dockerfile").read_text().partition(f"FROM base AS {image}\n")[2].partition("\nFROM ")[0]
    steps = [line.split() for line in stage.splitlines() if line]
    assert int([step[1] for step in steps if step[0] == "USER"][-1]) != 0
    assert {word for step in steps if step[0] == "COPY" for word in step[1:-1] if word[0] != "-"} == files


def test_the_build_sees_every_package_and_nothing_unlisted():
    patterns = shlex.split((ROOT / ".dockerignore").read_text(), comments=True)
    packages = {file.parents[1].name for file in ROOT.glob("*/scfe*/py.typed")}
    assert patterns[0] == "*"
    assert {p[1:] for p in patterns if p[0] == "!" and (ROOT / p[1:]).is_dir()} == packages


def test_each_volume_holds_its_own_key_and_table_only(volumes):
    for role in PARTIES:
        private = {file.stem for file in (volumes / role).iterdir() if file.suffix != ".card"}
        assert private == {role}


def test_the_configs_fit_the_volumes_and_the_services(volumes):
    configs = {role: load_config(volumes / f"{role}.yaml", kind) for role, kind in PARTIES.items()}
    for config in configs.values():
        assert Endpoint.of(config).card.role == config.role
    for role in ("bob", "helper"):
        port = split_address(configs[role].listen)[1]
        assert contact(configs["alice"], role).address == f"{role}:{port}"
        assert SERVICES[role]["healthcheck"]["test"][-1].endswith(f"/{port}")
    assert configs["bob"].policy.closing_key is None  # so he allows `explain`
    words = shlex.split(SERVICES["alice"]["command"][-1])
    for role in ("alice", "bob"):
        assert words[words.index("--id") + 1] in read_own_table(configs[role]).table.ids


def test_the_demo_is_the_split_nn_with_the_helper(volumes):
    config = load_config(volumes / "alice.yaml", AliceConfig)
    assert (config.has_helper, config.study.preparation.model) == (True, "deep")


def test_a_second_set_up_changes_nothing(volumes):
    before = {file: file.read_bytes() for file in volumes.glob("*/*")}
    script("set_up.py")["set_up"](volumes)
    assert {file: file.read_bytes() for file in volumes.glob("*/*")} == before


def test_a_server_is_stopped_when_alices_line_closes():
    serve = script("lifeline.py")["serve"]
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        status = pool.submit(serve, ["sleep", "60"], listener)
        with socket.create_connection(listener.getsockname()), pytest.raises(TimeoutError):
            status.result(0.2)
        assert status.result(30) == -signal.SIGTERM


def test_a_server_that_fails_ends_its_container_with_its_status():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert script("lifeline.py")["serve"]([sys.executable, "-c", "exit(2)"], listener) == 2
        socket.create_connection(listener.getsockname()).close()
