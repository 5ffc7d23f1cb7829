"""`init`: a party's key, card and config, made all together or not at all."""

import re
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from scfe_core.cli.console import show
from scfe_core.config.loading import load_config
from scfe_core.config.value_types import split_address
from scfe_core.errors import InputError
from scfe_core.setup.init.config_writer import config_text
from scfe_core.setup.role_interface import Draft, Options, RoleSetup
from scfe_core.state.atomic_files import write_atomically, writing
from scfe_core.wire.keys_and_certificates import Card, create_identity

_HOST = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", re.ASCII)
_EVERY_INTERFACE = ("0.0.0.0", "::")


def init(role: RoleSetup[Any], folder: Path, options: Options) -> None:
    address = options.get("address")
    listen = options.get("listen") or address
    if address is not None:
        _check_addresses(address, str(listen))
    refuse_existing(*own_files(role, folder))  # before a large table is read
    draft = role.draft(folder, listen, options)
    key, card_file, path = own_files(role, folder)
    with _written(role, folder, draft, address) as card:
        config = load_config(path, role.kind)  # a table can have more columns than a config can list
    if draft.summary:
        show(draft.summary)
    show(f"Wrote {path}, {card_file} and {key}, which is secret.")
    show(f"Your card's fingerprint: {card.fingerprint}\n\nNext:")
    peers, typed = " and ".join(config.peer_cards) or "your peers", shlex.quote(str(path))
    steps = [
        draft.first_step,
        f"Send {card_file} to {peers}. Tell them its fingerprint by another route.",
        f"For each card that you receive: {role.program} trust {typed} CARD",
        f"{role.program} check {typed}",
        f"{role.program} {role.job} {typed}",
    ]
    for number, step in enumerate(filter(None, steps), 1):
        show(f"  {number}. {step}")


def create(role: RoleSetup[Any], folder: Path, draft: Draft, address: str | None = None) -> Path:
    """Makes a party of a rehearsal, and returns its config."""
    with _written(role, folder, draft, address):
        return role.file(folder)


def own_files(role: RoleSetup[Any], folder: Path) -> list[Path]:
    return [role.file(folder, suffix) for suffix in ("key", "card", "yaml")]


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists, and is never overwritten", "use another folder")


def _check_addresses(address: str, listen: str) -> None:
    for option, text in (("--address", address), ("--listen", listen)):
        try:
            host, _ = split_address(text)
        except ValueError as error:
            raise InputError(f"{option}: {error}") from None
        if not (text.isascii() and _HOST.fullmatch(host)):
            raise InputError(
                f"{option}: `{host}` is not a host",
                "give its name in ASCII or its IP address, with no scheme",
            )
    if split_address(address)[0] in _EVERY_INTERFACE:
        raise InputError(
            f"peers cannot dial {address}", "give that as --listen, and this machine's name as --address"
        )


@contextmanager
def _written(role: RoleSetup[Any], folder: Path, draft: Draft, address: str | None) -> Iterator[Card]:
    """Writes the party's files, and removes them again if the block fails."""
    key, card_file, config = own_files(role, folder)
    files = {folder / name: content for name, content in draft.files.items()}
    files[config] = config_text(draft.settings).encode()
    refuse_existing(key, card_file, *files)
    with ExitStack() as undo:
        for parent in reversed(config.parents):
            if not parent.exists():
                with writing(parent):
                    parent.mkdir()
                undo.callback(_remove_if_empty, parent)
        card = create_identity(role.kind.role, key, card_file, address)
        for file in (key, card_file, *files):
            undo.callback(file.unlink, missing_ok=True)
        for file, content in files.items():
            write_atomically(file, content)
        yield card
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
