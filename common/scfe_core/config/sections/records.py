"""The `records` section: the PostgreSQL database that holds a node's records in place of SQLite."""

from pydantic import field_validator

from scfe_core.config.value_types import ConfigPath, DatabaseUrl, read_secret
from scfe_core.type_aliases import Record


class RecordsServer(Record):
    url: DatabaseUrl
    password_env: str | None = None
    password_file: ConfigPath | None = None

    @field_validator("url")
    @classmethod
    def _is_postgresql(cls, url: str) -> str:
        if not url.startswith(("postgresql://", "postgresql+psycopg://")):
            raise ValueError("should begin with postgresql+psycopg://; for SQLite, leave `records` out")
        return url.replace("postgresql://", "postgresql+psycopg://", 1)

    @property
    def password(self) -> str | None:
        return read_secret("records.password", self.password_env, self.password_file)
