"""Alice's routes."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import prometheus_client as metrics
from anyio import to_thread
from fastapi import Body, FastAPI, Header, Request
from fastapi.responses import JSONResponse, Response

from scfe_alice.client import Alice
from scfe_alice.query.results.notice_writing import SealedNotice
from scfe_alice.service.idempotency import ACTIONS, Line, answer_once
from scfe_alice.service.readiness import HealthCheck
from scfe_alice.service.schemas import ExplainBody, Health, NoticeBody, PredictBody, Reply, RequestBody
from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.service import Service
from scfe_core.errors import BusyError, ScfeError
from scfe_core.http.base_app import new_app
from scfe_core.http.errors import STATUS, HttpError
from scfe_core.http.request_pool import RequestPool
from scfe_core.state.records_database import Records
from scfe_joint.model.storage.registry import open_model
from scfe_joint.result_types import Explanation, Prediction, StoredModel

_DESCRIPTION = """Decisions, explanations and sealed notices, computed together with Bob's node.

Each POST route gives one entry for each of the `ids`, in their order. An entry without an answer has `error`
and `code`. The examples name an ID that nobody has, so they cost nothing: replace it with one of yours."""
Key = Annotated[
    str | None,
    Header(
        max_length=200,
        description="A retry with the same key and body gives the same answers at no cost, for a day. "
        "While the first request runs, it gets 409.",
    ),
]


class _Requests:
    """Admits each request, and lets only one request with a given key run, on whichever replica."""

    def __init__(self, alice: Alice, workers: RequestPool, registry: metrics.CollectorRegistry) -> None:
        self._alice, self._records, self._workers = alice, Records.of(alice.config), workers
        self._admitted_keys: set[str] = set()
        labels = ["action", "code"]
        self._answers = metrics.Counter("scfe_answers", "IDs, by outcome.", labels, registry=registry)

    async def answer(self, request: Request, body: RequestBody, key: str | None) -> Response:
        work = partial(answer_once, self._alice, body, key)
        run = partial(self._workers.run, request, len(body.ids))
        if not key:
            lines = await run(work)
        elif key in self._admitted_keys:
            raise _still_running()
        else:
            self._admitted_keys.add(key)
            try:
                # A lock may take a connection to the database, so a request does not hold it while it waits.
                await to_thread.run_sync(self._locked, key, lambda _: [], lambda: True)
                lines = await run(partial(self._locked, key, work))
            finally:
                self._admitted_keys.remove(key)
        codes = Counter(line.get("code", "ok") for line in lines)
        for code, count in codes.items():
            self._answers.labels(ACTIONS[type(body)], code).inc(count)
        if "ok" not in codes and (failed := next((own for own in lines if own["code"] in STATUS), None)):
            raise HttpError(STATUS[failed["code"]], failed["code"], failed["error"])
        return JSONResponse({"answers": lines})

    def _locked(
        self, key: str, work: Callable[[Callable[[], bool]], list[Line]], is_wanted: Callable[[], bool]
    ) -> list[Line]:
        try:
            with self._records.lock(f"idempotency key {key}", wait=False):
                return work(is_wanted)
        except BusyError:
            raise _still_running() from None


def _still_running() -> HttpError:
    return HttpError(
        409, "key_running", "a request with this idempotency key is running", "ask again shortly"
    )


def create_app(alice: Alice, settings: Service, token: str | None) -> FastAPI:
    app, workers, registry = new_app("scfe: Alice's service", _DESCRIPTION, settings, token)
    requests, check = _Requests(alice, workers, registry), HealthCheck(alice)
    example: dict[str, Any] = {"ids": ["example-id"]}
    goal = _example_goal(alice.config)
    consented = example | {"consents": {"example-id": "consent-token-from-the-person"}}
    post = partial(app.post, tags=["Answers"])

    @post("/v1/predict", summary="Decide or predict", response_model=Reply[Prediction])
    async def predict(
        request: Request,
        body: Annotated[PredictBody, Body(examples=[consented])],
        idempotency_key: Key = None,
    ) -> Any:
        """The decision about each person, and the prediction if Bob's policy releases it."""
        return await requests.answer(request, body, idempotency_key)

    @post("/v1/notice", summary="Write sealed notices", response_model=Reply[SealedNotice])
    async def notice(
        request: Request,
        body: Annotated[NoticeBody, Body(examples=[consented | goal])],
        idempotency_key: Key = None,
    ) -> Any:
        """The decision, and a file with its reasons and advice that only the person's code opens."""
        return await requests.answer(request, body, idempotency_key)

    @post("/v1/explain", summary="Explain openly", response_model=Reply[Explanation])
    async def explain(
        request: Request,
        body: Annotated[ExplainBody, Body(examples=[example | goal])],
        idempotency_key: Key = None,
    ) -> Any:
        """Changes that would reach the goal, shown to Alice. Bob's policy must allow open explanations."""
        return await requests.answer(request, body, idempotency_key)

    @app.get("/v1/models", summary="List the models", tags=["Models"])
    def models() -> list[StoredModel]:
        """The complete models, oldest first, and which is current. A promotion needs no restart."""
        return alice.models()

    @app.get("/health", summary="Readiness", tags=["Monitoring"], responses={503: {"model": Health}})
    def health(response: Response) -> Health:
        """200 if a request could be answered now, and otherwise 503. A load balancer should ask this."""
        found = check.health()
        response.status_code = 200 if found.is_ready else 503
        return found

    return app


def _example_goal(config: AliceConfig) -> dict[str, str]:
    """A goal that fits the current model, unless the config has one."""
    with suppress(ScfeError):
        if config.decision is None:
            classes = open_model(Records.of(config)).outcome.classes
            return {"goal": classes[-1] if classes else "+10%.."}
    return {}
