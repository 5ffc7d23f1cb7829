"""Runs a service until it is stopped. It then finishes the requests that it has taken."""

import logging
import ssl

import uvicorn
from fastapi import FastAPI

from scfe_core.config.sections.service import Service
from scfe_core.config.value_types import read_secret
from scfe_core.errors import InputError
from scfe_core.http.idle_timeout import MAX_IDLE, ListeningSocket

_SHORTEST_TOKEN = 16

log = logging.getLogger(__name__)


def read_token(settings: Service) -> str | None:
    token = read_secret("service.token", settings.token_env, settings.token_file)
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise InputError(f"the token should have {_SHORTEST_TOKEN} characters or more")
    return token


class HttpServer(uvicorn.Server):
    def __init__(self, app: FastAPI, settings: Service) -> None:
        """Takes the port and reads the certificate, so that a fault shows before anything is served."""
        options = uvicorn.Config(
            app,
            loop="asyncio",  # uvloop would pass the listener by
            ws="none",
            backlog=MAX_IDLE // 2,  # also the most that asyncio accepts before it closes any
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
        )
        super().__init__(options)
        self._url = f"http{'s' * options.is_ssl}://{settings.listen}"
        try:
            options.load()
            self._listener = app.state.listener = ListeningSocket(settings.listen)
        except (ssl.SSLError, FileNotFoundError, PermissionError) as error:
            raise InputError(f"cannot use the service's certificate, key or port: {error.strerror}") from None
        except OSError as error:
            raise InputError(f"cannot listen on {settings.listen}: {error.strerror}") from None

    def serve_forever(self) -> None:
        log.info("the service is listening on %s, and /docs describes it", self._url)
        self.run([self._listener])
