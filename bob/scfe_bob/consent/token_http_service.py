"""Bob's HTTP service, through which his own login site issues consent tokens."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, Field, StringConstraints

from scfe_bob.consent.token_store import Consent, issue_consents
from scfe_core.config.node_configs import BobConfig
from scfe_core.config.sections.service import Service
from scfe_core.http.base_app import new_app
from scfe_core.http.server import HttpServer, read_token
from scfe_core.limits import MAX_NAME_LENGTH
from scfe_core.type_aliases import Record
from scfe_joint.governance.checks.readiness import Readiness

_DESCRIPTION = """Issues consent tokens, for Bob's own login site. A reply holds the code that opens a
person's notices, so Alice must never be able to call this service."""


class ConsentBody(Record):
    ids: list[Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH)]] = Field(
        min_length=1, description="People who have signed in and consented, by their ID in Bob's table."
    )


class ConsentReply(BaseModel):
    consents: list[Consent] = Field(description="One for each distinct ID, in their order.")


class Health(BaseModel):
    is_ready: bool
    failing: list[str] = Field(description="Any of `records`, `disk` and `table`.")


def create_app(config: BobConfig, settings: Service, readiness: Readiness) -> FastAPI:
    app, workers, _ = new_app("scfe: Bob's service", _DESCRIPTION, settings, read_token(settings))

    @app.post("/v1/consents", summary="Issue consent tokens", tags=["Consent"], response_model=ConsentReply)
    async def consents(request: Request, body: ConsentBody) -> Any:
        """A new token for each person to hand to Alice, and the code that they keep.

        If any ID is unknown, the status is 400 and nothing is issued.
        """
        return {
            "consents": await workers.run(request, len(body.ids), lambda _: issue_consents(config, body.ids))
        }

    @app.get("/health", summary="Readiness", tags=["Monitoring"], responses={503: {"model": Health}})
    def health(response: Response) -> Health:
        """200 if this node could answer now, and otherwise 503. A load balancer should ask this."""
        failing = readiness.failing()
        response.status_code = 503 if failing else 200
        return Health(is_ready=not failing, failing=failing)

    return app


@contextmanager
def serving_consents(config: BobConfig, settings: Service, readiness: Readiness) -> Iterator[None]:
    """Runs the service in a thread. At the end, it finishes the requests that it has taken."""
    server = HttpServer(create_app(config, settings, readiness), settings)
    thread = threading.Thread(target=server.serve_forever, daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
