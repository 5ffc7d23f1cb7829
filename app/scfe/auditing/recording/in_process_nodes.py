"""The real nodes in threads of this process, on a temporary rehearsal.

So the audit sees every frame, and spends none of the audited rehearsal's budgets.
"""

import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from scfe.auditing.recording.transcripts import Listener, overhear
from scfe.rehearsal import GENEROUS_POLICY, Rehearsal
from scfe_alice.client import Alice
from scfe_bob.server import Bob
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, HelperConfig, NodeConfig
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.processes.launch import free_addresses
from scfe_core.state.folder import StateFolder
from scfe_core.wire.socket_channel import Observer
from scfe_helper.server import Helper
from scfe_joint.protocol.job_context import Reporter
from scfe_mpc.engine_interface import Owner

Config = TypeVar("Config", bound=NodeConfig)
_PATIENCE = 120  # seconds; the three nodes take turns on one interpreter
_REPLACED = ("key", "certificate", "peers", "state", "records", "device", "letter", "policy", "service")
_ALLOWING_ALL = Policy.model_validate(GENEROUS_POLICY | {"allow_plain": True, "min_overlap": 1})


@dataclass(frozen=True)
class Configs:
    alice: AliceConfig
    bob: BobConfig
    helper: HelperConfig

    def changed(self, alice: Mapping[str, Any], bob: Mapping[str, Any]) -> "Configs":
        return Configs(self.alice.model_copy(update=alice), self.bob.model_copy(update=bob), self.helper)


@contextmanager
def scratch_rehearsal(hers: Any, his: Any, **arguments: Any) -> Iterator[Configs]:
    """Takes the arguments of `Rehearsal.create`. It has a helper, and Bob's policy allows everything."""
    with tempfile.TemporaryDirectory(prefix="scfe-audit-") as folder, without_logs():
        rehearsal = Rehearsal.create(folder, hers, his, **arguments)
        configs = Configs(*rehearsal._configs(), load_config(rehearsal.config("helper"), HelperConfig))
        yield configs.changed({}, {"policy": _ALLOWING_ALL})


@contextmanager
def scratch_copy(alice: AliceConfig, bob: BobConfig, model: str) -> Iterator[Configs]:
    """The given tables, rules and model, with the keys, state and policy of a `scratch_rehearsal`."""
    # Its own tables are never read, so any file will do for them.
    with scratch_rehearsal(alice.certificate, bob.certificate, id="id", target="outcome") as fresh:
        changes = []
        for config, new in ((alice, fresh.alice), (bob, fresh.bob)):
            StateFolder(new.state, new.role)  # a folder with models and no identity would count as damaged
            shutil.copytree(config.state / "models" / model, new.state / "models" / model)
            changes.append({name: value for name, value in new if name in _REPLACED})
        yield Configs(alice, bob, fresh.helper).changed(*changes)


@contextmanager
def without_logs() -> Iterator[None]:
    """The nodes' warnings would be about the audit's own copies, and only mislead."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(disabled)


@contextmanager
def running(
    configs: Configs,
    observers: Mapping[Owner, Observer] | None = None,
    progress: bool | Reporter = False,
    listeners: Mapping[Owner, Listener] | None = None,
) -> Iterator[Alice]:
    observers = observers or listeners or {}
    addresses = dict(zip(("bob", "helper"), free_addresses(2), strict=True))
    bob = Bob(_moved(configs.bob, addresses), observers.get("bob"))
    alice = Alice(_moved(configs.alice, addresses), progress=progress, observer=observers.get("alice"))
    for side, listener in (listeners or {}).items():
        overhear(alice._connector.backend if side == "alice" else bob._backend, listener)
    with _serving(bob), _serving(Helper(_moved(configs.helper, addresses))), alice:
        yield alice


@contextmanager
def _serving(node: Bob | Helper) -> Iterator[None]:
    thread = threading.Thread(target=node.serve, daemon=True)
    thread.start()
    try:
        yield
    finally:
        node.server.stop()
        thread.join(timeout=60)


def _moved(config: Config, addresses: Mapping[str, str]) -> Config:
    peers = {
        role: peer.model_copy(update={"address": addresses.get(role)}) for role, peer in config.peers.items()
    }
    listen = {"listen": addresses[config.role]} if config.role in addresses else {}
    return config.model_copy(update={"peers": peers, "timeout": _PATIENCE} | listen)
