"""Sets one party up for the Compose demo without a helper. Only its card leaves its container.

python pair.py alice|bob
"""

import sys
import time
from pathlib import Path

from scfe.demo.datasets import diabetes
from scfe.table_split import split_columns
from scfe_core.state.atomic_files import write_atomically
from scfe_core.type_aliases import Role
from scfe_core.wire.keys_and_certificates import create_identity

PEER_OF: dict[Role, Role] = {"alice": "bob", "bob": "alice"}
_PATIENCE_SECONDS = 300


def set_up(role: Role, folder: Path, cards: Path) -> None:
    """Keeps the key of an earlier run."""
    key, card = folder / f"{role}.key", folder / f"{role}.card"
    if not key.exists():
        create_identity(role, key, card, "bob:7001" if role == "bob" else None)
    write_atomically(cards / role / card.name, card.read_bytes())
    dataset = diabetes()
    split = split_columns(dataset.frame, target=dataset.target, bob=dataset.bob, id=None)
    table = split.alice if role == "alice" else split.bob.sample(frac=1, random_state=0)
    table.to_csv(folder / f"{role}.csv", index=False)


def wait_for_card(role: Role, cards: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (cards / role / f"{role}.card").exists():
        if time.monotonic() > deadline:
            sys.exit(f"error: {role} has published no card")
        time.sleep(0.2)


if __name__ == "__main__":
    own: Role = "alice" if sys.argv[1] == "alice" else "bob"
    set_up(own, Path("/party"), Path("/cards"))
    wait_for_card(PEER_OF[own], Path("/cards"))
