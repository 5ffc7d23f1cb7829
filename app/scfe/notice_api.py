"""The person's side of a notice, and the code that opens it."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from scfe_core.errors import InputError
from scfe_core.state.atomic_files import write_atomically
from scfe_joint.notice.format.encrypted_envelope import MAX_FILE_BYTES, kind_of
from scfe_joint.notice.open_notice import read_notice
from scfe_joint.notice.result_types import Notice
from scfe_joint.notice.viewer_page import viewer_page

if TYPE_CHECKING:
    from scfe_alice.model_report.report_types import ModelReport

_MAX_REPORT_BYTES = 256 << 20


def open_notice(file: str | Path, code: str) -> Notice:
    """Reads a notice with the person's code. It needs no config and no network."""
    return read_notice(_content(file, MAX_FILE_BYTES), code, str(file))


def open_report(file: str | Path, code: str) -> "ModelReport":
    """Reads a model report with the code from Bob. It needs no config and no network."""
    from scfe_alice.model_report.open_report import read_report

    return read_report(_content(file, _MAX_REPORT_BYTES), code, str(file))


def is_report(file: str | Path) -> bool:
    """By what can be read without the code."""
    return kind_of(_content(file, 1000)) == "report"


def _content(file: str | Path, most_bytes: int) -> bytes:
    try:
        with Path(file).open("rb") as opened:
            return opened.read(most_bytes)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def write_viewer(file: str | Path) -> str:
    """Writes the page that opens any notice in a browser, and returns its SHA-256."""
    path, page = Path(file), viewer_page()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write the viewer to {path}", "name an .html file in a folder that exists")
    write_atomically(path, page)
    path.chmod(0o644)  # it holds nothing private, and a web server may have to read it
    return hashlib.sha256(page).hexdigest()


def person_code(config: str | Path, id: str, *, replace: bool = False) -> str:
    """The person's current code, from Bob's config. It must never reach Alice."""
    from scfe_bob.consent.notice_access_codes import hand_out
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import BobConfig

    return hand_out(load_config(Path(config), BobConfig), [id], replace=replace)[0].code
