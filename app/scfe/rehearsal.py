"""All parties on one machine, to try the system on data that one may see whole."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from scfe.clear_twin import Twin, linked_pairs
from scfe_alice.client import Alice
from scfe_alice.setup.study_defaults import ALICE
from scfe_bob.setup.policy_defaults import BOB
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, HelperConfig
from scfe_core.errors import InputError
from scfe_core.limits import MAX_K, MAX_ROWS
from scfe_core.processes.launch import NodeCommand, free_addresses, running
from scfe_core.setup.create_party import create, own_files, refuse_existing
from scfe_core.setup.init.config_writer import Settings, merged
from scfe_core.setup.role_interface import Draft
from scfe_core.setup.shared_role_setup import HELPER, NodeSetup
from scfe_core.type_aliases import Ints, Role
from scfe_joint.protocol.job_context import Reporter

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]
_PAIR: tuple[NodeSetup[Any], ...] = (ALICE, BOB)
_GRANTS = ("open_explanations", "pool", "attributions", "live", "validation", "inspection", "synthetic")
_ALICES = {"max_peer_rows": MAX_ROWS, "study": {"generator": "sample"}}
GENEROUS_POLICY = {
    "require_consent": False,
    "release": "prediction",
    **{f"allow_{name}": True for name in _GRANTS},
    "max_k": MAX_K,
    "max_peer_rows": MAX_ROWS,
    "max_queries": 1_000_000,
    "max_queries_per_person": None,
    "max_prepares": 1_000,
    "max_validations": 1_000,
}
"""Generous, since the user of a rehearsal sees both tables anyway."""


class Rehearsal:
    """A folder with `alice.yaml`, `bob.yaml` and, if they name one, `helper.yaml`. Opening it starts nothing.

    `predict`, `probabilities` and `synthetic` recombine both parties' state in the clear, for `model`
    or else for the last model that was prepared.
    """

    def __init__(self, folder: PathLike, model: str | None = None) -> None:
        self.folder = Path(folder).resolve()
        self.model = model
        if not all(self.config(node.kind.role).exists() for node in _PAIR):
            raise InputError(
                f"{folder} is not a rehearsal", "make one with `scfe rehearse` or `scfe demo --dir`"
            )

    @classmethod
    def create(
        cls,
        folder: PathLike,
        alice: "PathLike | pd.DataFrame",
        bob: "PathLike | pd.DataFrame",
        *,
        id: Hashable,
        target: Hashable,
        alice_settings: Settings | None = None,
        bob_settings: Settings | None = None,
        helper: bool = True,
    ) -> Self:
        """Writes keys and configs, with free loopback ports. A file is used where it lies.

        The settings are parts of that party's config, such as `{"columns": {"age": {"change": "never"}}}`.
        With `helper=False`, Alice and Bob compute alone.
        """
        folder, id, target = Path(folder), str(id), str(target)
        nodes = (*_PAIR, HELPER) if helper else _PAIR
        frames = [r for r, t in (("alice", alice), ("bob", bob)) if not isinstance(t, str | os.PathLike)]
        refuse_existing(
            *(file for node in nodes for file in own_files(node, folder)),
            *(folder / f"{role}.csv" for role in frames),
        )
        hers = {"data": {"path": _data_path(folder, "alice", alice), "id": id, "target": target}, **_ALICES}
        his = {"data": {"path": _data_path(folder, "bob", bob), "id": id}, "policy": GENEROUS_POLICY}
        for name, own in (("Alice", hers), ("Bob", his)):
            own["letter"] = {"name": f"{name} (rehearsal)", "contact": f"{name.lower()}@example.org"}
        changes = {"alice": merged(hers, alice_settings or {}), "bob": merged(his, bob_settings or {})}
        _write_nodes(folder, nodes, changes)
        return cls(folder)

    @classmethod
    def from_frame(
        cls,
        folder: PathLike,
        frame: "pd.DataFrame",
        *,
        target: Hashable,
        bob: Iterable[Hashable],
        id: Hashable | None = None,
        alice_settings: Settings | None = None,
        bob_settings: Settings | None = None,
        helper: bool = True,
    ) -> Self:
        """Gives Bob the columns in `bob`, and Alice the rest. Without `id`, the index names the people."""
        from scfe.table_split import split_columns

        hers, his, id, target = split_columns(frame, target=target, bob=bob, id=id)
        settings = {"alice_settings": alice_settings, "bob_settings": bob_settings}
        return cls.create(folder, hers, his, id=id, target=target, helper=helper, **settings)

    def config(self, role: Role) -> Path:
        return self.folder / f"{role}.yaml"

    @property
    def has_helper(self) -> bool:
        return load_config(self.config("bob"), BobConfig).has_helper

    @contextmanager
    def running(self, *, progress: bool | Reporter = True) -> Iterator[Alice]:
        """Starts Bob's program and any helper's, and gives Alice. They end with the block."""
        with Alice(self.config("alice"), progress=progress) as alice, running(self._nodes()):
            yield alice

    def predict(self, frame: "pd.DataFrame") -> NDArray[Any]:
        """Values or class labels, for raw rows that hold both parties' columns."""
        twin = self._twin()
        return np.array(twin.outcome.predictions(_outputs(twin, frame)))

    def probabilities(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """One column for each class."""
        import pandas as pd

        twin = self._twin()
        if not twin.outcome.classes:
            raise InputError("this model predicts a number, so it has no probabilities")
        numbers = twin.outcome.numbers(_outputs(twin, frame))
        return pd.DataFrame(numbers, index=frame.index, columns=list(twin.outcome.classes))

    def synthetic(self) -> "pd.DataFrame":
        """Both parties' synthetic columns, and Alice's synthetic outcome."""
        twin = self._twin()
        frame = twin.schema.synthetic_table(twin.pool).to_frame()
        outcome = twin.outcome.column.field
        frame[outcome.name] = [outcome.show(value) for value in twin.alice.synthetic[:, -1].tolist()]
        return frame

    def links(self) -> "pd.DataFrame":
        """Both IDs, in the columns `alice` and `bob`, of everyone whom `link` finds in the present tables."""
        import pandas as pd

        return pd.DataFrame(linked_pairs(*self._configs()), columns=["alice", "bob"], dtype=object)

    def _configs(self) -> tuple[AliceConfig, BobConfig]:
        return load_config(self.config("alice"), AliceConfig), load_config(self.config("bob"), BobConfig)

    def _twin(self) -> Twin:
        return Twin(*self._configs(), self.model)

    def _nodes(self) -> list[NodeCommand]:
        configs: list[BobConfig | HelperConfig] = [load_config(self.config("bob"), BobConfig)]
        if self.has_helper:
            configs.append(load_config(self.config("helper"), HelperConfig))
        return [
            NodeCommand(
                c.role,
                [f"scfe_{c.role}", "serve", str(self.config(c.role))],
                c.listen,
                self.folder / f"{c.role}.log",
            )
            for c in configs
        ]


def _write_nodes(folder: Path, nodes: Sequence[NodeSetup[Any]], changes: Mapping[str, Settings]) -> None:
    """All share one folder, so each trusts the others' cards where they lie."""
    servers = [node.kind.role for node in nodes if node.job == "serve"]
    addresses = dict(zip(servers, free_addresses(len(servers)), strict=True))
    for node in nodes:
        peers = {
            peer.kind.role: {"certificate": f"{peer.kind.role}.card"} for peer in nodes if peer is not node
        }
        for role in peers.keys() & addresses.keys():
            peers[role]["address"] = addresses[role]
        listen = addresses.get(node.kind.role)
        settings = merged(node.settings(listen, list(peers)), {"peers": peers})
        create(node, folder, Draft(merged(settings, changes.get(node.kind.role, {}))), listen)


def _data_path(folder: Path, role: Role, table: "PathLike | pd.DataFrame") -> str:
    if isinstance(table, str | os.PathLike):
        if not Path(table).is_file():
            raise InputError(f"{table} is not a file")
        path = Path(table).resolve()
        return path.name if path.parent == folder.resolve() else str(path)
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{role}.csv", index=False)
    return f"{role}.csv"


def _outputs(twin: Twin, frame: "pd.DataFrame") -> Ints:
    from scfe_core.tables.loading import table_from_frame

    return twin.outputs(table_from_frame(frame, twin.people.fields).values if len(frame) else np.empty(0))
