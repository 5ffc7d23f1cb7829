"""What every request passes before its route: checks of its token, its host's name and its body."""

import hmac
import json
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scfe_core.config.sections.service import is_loopback
from scfe_core.errors import InputError
from scfe_core.http.errors import HttpError, as_http_error
from scfe_core.http.idle_timeout import ListeningSocket

_PUBLIC = ("/health", "/docs", "/openapi.json", "/static/")
CLIENT_LEFT = 499, "client_left", "the client closed the connection"
"""Nobody receives this reply, but the metrics count it. The status is the one that nginx logs."""


class RequestGuard:
    """ASGI middleware. It also turns exceptions into replies, and gives `count` each request's outcome."""

    def __init__(
        self, app: ASGIApp, token: str | None, max_body_bytes: int, count: Callable[[str, str, float], None]
    ) -> None:
        self._app, self._token, self._max_body_bytes, self._count = app, token, max_body_bytes, count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, code, working = time.monotonic(), "ok", ExitStack()

        async def send_uncached(message: Message) -> None:
            working.close()  # from here on it is for the client to read
            if "headers" in message and not scope["path"].startswith("/static/"):
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            await send(message)

        async def receive_body_first() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        try:
            headers = Headers(scope=scope)
            self._check_caller(scope["path"], headers)
            unread = [await self._body(headers, receive)]
            listener: ListeningSocket | None = getattr(scope["app"].state, "listener", None)
            if listener:
                working.enter_context(listener.working_for(scope["client"]))
            await self._app(scope, receive_body_first, send_uncached)
        except Exception as error:
            failure = as_http_error(error)
            code = failure.problem.code
            await failure.response()(scope, receive, send_uncached)
        finally:
            working.close()
            self._count(scope["path"], code, time.monotonic() - started)

    def _check_caller(self, path: str, headers: Headers) -> None:
        if self._token is None:
            # A web page can make a browser on this machine call here, but only under its own name.
            if not all(map(_names_loopback, (f"//{headers.get('host', '')}", *headers.getlist("origin")))):
                raise HttpError(403, "forbidden", "without a token, only loopback names are answered")
        elif not path.startswith(_PUBLIC):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.encode("latin-1"), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                hint = "send Authorization: Bearer TOKEN"
                raise HttpError(401, "unauthorised", "the token is missing or wrong", hint)

    async def _body(self, headers: Headers, receive: Receive) -> bytes:
        """A chunked body announces no length, so its size is checked as it arrives."""
        announced, body, has_more = int(headers.get("content-length", 0)), bytearray(), True
        while max(announced, len(body)) <= self._max_body_bytes:
            if not has_more:
                _check_unicode(body)
                return bytes(body)
            message = await receive()
            if message["type"] == "http.disconnect":
                raise HttpError(*CLIENT_LEFT)
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
        raise HttpError(413, "too_large", f"a body may have {self._max_body_bytes:,} bytes")


def _check_unicode(body: bytearray) -> None:
    """JSON can spell half of a surrogate pair, which no file, database or reply could hold."""
    with suppress(ValueError, RecursionError):  # the route reports a body that is not JSON
        try:
            json.dumps(json.loads(body), ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise InputError("the body has a lone surrogate, which is not a Unicode character") from None


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
