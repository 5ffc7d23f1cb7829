"""The `service` section: how Alice or Bob answers over HTTP."""

import ipaddress
from typing import Self

from pydantic import Field, model_validator

from scfe_core.config.value_types import Address, ConfigPath, split_address
from scfe_core.limits import MAX_IDS_PER_REQUEST
from scfe_core.type_aliases import Record


class Service(Record):
    listen: Address = "127.0.0.1:7080"
    token_env: str | None = None
    token_file: ConfigPath | None = None
    tls_certificate: ConfigPath | None = None
    tls_key: ConfigPath | None = None
    workers: int = Field(2, ge=1, le=16)
    """Requests that are worked on at once."""
    max_queue: int = Field(64, ge=0, le=1024)
    max_batch: int = Field(1000, ge=1, le=MAX_IDS_PER_REQUEST)
    max_body_bytes: int = Field(1 << 20, ge=1024, le=64 << 20)

    @model_validator(mode="after")
    def _guarded_beyond_loopback(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("`tls_certificate` and `tls_key` go together")
        if not (
            is_loopback(split_address(self.listen)[0])
            or (self.tls_key and (self.token_env or self.token_file))
        ):
            raise ValueError(
                "an address other than loopback needs a token (`token_env` or `token_file`) and TLS "
                "(`tls_certificate` and `tls_key`)"
            )
        return self


class BobService(Service):
    listen: Address = "127.0.0.1:7081"

    @model_validator(mode="after")
    def _has_a_token(self) -> Self:
        if not (self.token_env or self.token_file):
            raise ValueError(
                "Bob's service hands out people's codes, so it needs `token_env` or `token_file`"
            )
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
