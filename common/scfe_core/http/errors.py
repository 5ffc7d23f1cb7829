"""The one shape in which a service reports every failure, and the status of each kind."""

import logging
import traceback

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from scfe_core.cli.console import printable
from scfe_core.errors import InputError, PeerError, PeerRefusedError, ScfeError

STATUS = {InputError.code: 400, PeerRefusedError.code: 403, PeerError.code: 503}
"""By the code of an error. Any other gets 500."""
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    409: {"Retry-After": "1"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}

log = logging.getLogger(__name__)


class Problem(BaseModel):
    code: str
    message: str
    hint: str | None = None


class Failure(BaseModel):
    error: Problem


class HttpError(Exception):
    def __init__(self, status: int, code: str, message: str, hint: str | None = None) -> None:
        self.status = status
        self.problem = Problem(code=code, message=printable(message), hint=hint and printable(hint))

    def response(self) -> JSONResponse:
        return JSONResponse(Failure(error=self.problem).model_dump(), self.status, _HEADERS.get(self.status))


def as_http_error(error: Exception) -> HttpError:
    match error:
        case HttpError():
            return error
        case ScfeError():
            return HttpError(STATUS.get(error.code, 500), error.code, error.message, error.hint)
        case RequestValidationError():
            faults = (f"{'.'.join(map(str, own['loc']))}: {own['msg']}" for own in error.errors()[:5])
            return HttpError(400, InputError.code, "; ".join(faults))
        case HTTPException():
            code = "not_found" if error.status_code in (404, 405) else InputError.code
            return HttpError(error.status_code, code, error.detail)
    # An unforeseen error's text may quote data, so only its type and place are logged.
    place = "".join(traceback.format_tb(error.__traceback__))
    log.error("a request failed with %s at:\n%s", type(error).__name__, place)
    return HttpError(500, ScfeError.code, "the request failed", "the service's log has the place")
