"""A service before its own routes: the guard, the documentation page, liveness and the metrics."""

from importlib.metadata import version
from typing import NoReturn

import prometheus_client as metrics
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from scfe_core.config.sections.service import Service
from scfe_core.http.errors import Failure
from scfe_core.http.request_checks import RequestGuard
from scfe_core.http.request_pool import RequestPool


def new_app(
    title: str, description: str, settings: Service, token: str | None
) -> tuple[FastAPI, RequestPool, metrics.CollectorRegistry]:
    """Returns the app, the workers for its routes, and the registry for any metrics of its own."""
    app: FastAPI = FastAPIOffline(
        title=title,
        description=description,
        version=version("scfe"),
        static_url="/static",
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [],  # only for the page
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), _leave_to_guard),
    )
    workers, registry = RequestPool(settings), metrics.CollectorRegistry()
    metrics.ProcessCollector(registry=registry)
    requests = metrics.Counter("scfe_requests", "By outcome.", ["action", "code"], registry=registry)
    durations = metrics.Histogram("scfe_request_seconds", "With the wait.", ["action"], registry=registry)
    pending = metrics.Gauge("scfe_pending", "Waiting or running.", registry=registry)
    pending.set_function(lambda: workers.pending)

    def count(path: str, code: str, seconds: float) -> None:
        # A caller's own path must not become a label, or the metrics could grow without end.
        is_action = path.startswith("/v1/") and any(path == getattr(own, "path", "") for own in app.routes)
        if is_action or code != "ok":
            action = path.removeprefix("/v1/") if is_action else "other"
            requests.labels(action, code).inc()
            durations.labels(action).observe(seconds)

    app.add_middleware(RequestGuard, token=token, max_body_bytes=settings.max_body_bytes, count=count)

    @app.get("/health/live", summary="Liveness", tags=["Monitoring"])
    async def liveness() -> dict[str, bool]:
        """200 whenever the process answers. Restart the service only if this fails."""
        return {"is_alive": True}

    @app.get("/metrics", summary="Metrics", tags=["Monitoring"], response_class=Response)
    async def prometheus_metrics() -> Response:
        """This process's counts of requests by outcome, their seconds and its queue, for Prometheus."""
        return Response(metrics.generate_latest(registry), media_type=metrics.CONTENT_TYPE_LATEST)

    return app, workers, registry


async def _leave_to_guard(_: Request, error: Exception) -> NoReturn:
    raise error
