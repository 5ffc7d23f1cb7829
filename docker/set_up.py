"""Fills each party's folder for the Compose demo: its key, its table, and everyone's cards.

python set_up.py FOLDER      FOLDER holds alice/, bob/ and helper/
"""

import shutil
import sys
from itertools import permutations
from pathlib import Path

from scfe.demo.datasets import diabetes
from scfe.table_split import split_columns
from scfe_core.type_aliases import Role
from scfe_core.wire.keys_and_certificates import create_identity

ADDRESSES: dict[Role, str | None] = {"alice": None, "bob": "bob:7001", "helper": "helper:7002"}


def set_up(folder: Path) -> None:
    """Keeps the keys of an earlier run."""
    for role, address in ADDRESSES.items():
        key = folder / role / f"{role}.key"
        if not key.exists():
            create_identity(role, key, key.with_suffix(".card"), address)
    for owner, peer in permutations(ADDRESSES, 2):
        shutil.copy(folder / owner / f"{owner}.card", folder / peer)

    dataset = diabetes()
    split = split_columns(dataset.frame, target=dataset.target, bob=dataset.bob, id=None)
    split.alice.to_csv(folder / "alice" / "alice.csv", index=False)
    split.bob.sample(frac=1, random_state=0).to_csv(folder / "bob" / "bob.csv", index=False)
    print(dataset.story)
    print(f"Bob holds {' and '.join(dataset.bob)}; Alice holds the rest. Each party has its own key.")


if __name__ == "__main__":
    set_up(Path(sys.argv[1]))
