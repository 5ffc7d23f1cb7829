"""Runs Alice's service, and its upkeep beside it."""

import logging
import threading
from pathlib import Path

from scfe_alice.client import Alice
from scfe_alice.query.request_arguments import checked
from scfe_alice.service.routes import create_app
from scfe_core.config.sections.service import Service
from scfe_core.errors import ScfeError
from scfe_core.http.server import HttpServer, read_token

_UPKEEP_SECONDS = 2

log = logging.getLogger(__name__)


def serve(config: Path, listen: str | None) -> None:
    with Alice(config, progress=False) as alice:
        given = {"listen": listen} if listen else {}
        settings = checked(Service, alice.config.service.model_dump() | given, "--listen")
        stopped = threading.Event()
        server = HttpServer(create_app(alice, settings, read_token(settings)), settings)
        threading.Thread(target=_keep_up, args=(alice, stopped), daemon=True).start()
        try:
            server.serve_forever()
        finally:
            stopped.set()


def _keep_up(alice: Alice, stopped: threading.Event) -> None:
    while not stopped.is_set():
        try:
            alice.keep_warm()
        except ScfeError as error:
            log.warning("%s", error)
        stopped.wait(_UPKEEP_SECONDS)
