"""Value types of a config: paths that follow the file, network addresses, and secrets kept elsewhere."""

import os
import re
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote_plus

from pydantic import AfterValidator, ValidationInfo

from scfe_core.errors import InputError

_PASSWORD = re.compile(
    r"^[^/]*://[^/:]*:[^@]*@|(passw(or)?d|pwd|secret|token|passphrase)\d?\s*=", re.IGNORECASE
)
"""Before the host, or in a parameter: `passwd=`, `sslpassword=`, or the `PWD=` inside `odbc_connect=`."""


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)


def _checked_url(url: str, info: ValidationInfo) -> str:
    driver, _, file = url.partition(":///")
    if _PASSWORD.search(url) or _PASSWORD.search(unquote_plus(url.partition("?")[2])):
        raise ValueError("should hold no password: give `password_env` or `password_file`")
    if driver.startswith("sqlite") and file:  # like any path, it is seen from the config's folder
        return f"{driver}:///{_beside_config(Path(file), info)}"
    return url


def read_secret(key: str, variable: str | None, file: Path | None) -> str | None:
    """Reads the environment `variable` or the `file` that the settings `KEY_env` and `KEY_file` name."""
    try:
        secret = file.read_text("utf-8", "replace").rstrip("\r\n") if file else os.environ.get(variable or "")
    except OSError as error:
        raise InputError(f"cannot read {file}, which `{key}_file` names: {error.strerror}") from None
    if not secret and (file or variable):
        raise InputError(f"{file} is empty" if file else f"the variable that `{key}_env` names is not set")
    return secret


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError("an address is HOST:PORT, such as bob.example.org:7001")
    host.encode("idna")  # raises a ValueError now, and not when it is dialled
    return host, int(port)


def _checked_address(address: str) -> str:
    split_address(address)
    return address


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Address = Annotated[str, AfterValidator(_checked_address)]
DatabaseUrl = Annotated[str, AfterValidator(_checked_url)]
