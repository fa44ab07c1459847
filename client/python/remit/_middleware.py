"""Middleware that makes each request's bearer token the current one."""

import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, MutableMapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from ._context import Steps
from ._errors import Denied, Error, Invalid, Unavailable
from ._library import Secret, StrPath
from ._load import verify
from ._token import Token

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

PATH_CHARACTERS = "/!$&'()*+,;=:@"


def _refusal(error: Error, status: int) -> tuple[HTTPStatus, list[tuple[str, str]], bytes]:
    is_refusal = isinstance(error, (Denied, Invalid)) and error.cause not in ("stale", "system")
    code = HTTPStatus(status if is_refusal else 503)
    body = json.dumps({"title": code.phrase, "status": code, "detail": str(error)}).encode()
    headers = [("content-type", "application/problem+json"), ("content-length", str(len(body)))]
    return code, headers + ([("www-authenticate", "Bearer")] if code == 401 else []), body


class _Middleware:
    def __init__(
        self, app: Callable[..., Any], *, origin: str | None = None, home: StrPath | None = None
    ) -> None:
        """With an `origin` such as "https://api.example.com", each request is checked too."""
        self.app, self._origin, self._home = app, origin and origin.rstrip("/"), home

    def _authenticate(self, header: Secret) -> Token:
        if header[:7].lower() != b"bearer ":
            raise Denied("no token: send it in Authorization, after Bearer")
        return verify(Secret(header[7:]), home=self._home)

    def _authorize(self, token: Token, method: str, path: bytes) -> None:
        """`path` is decoded, as the application will see it."""
        if self._origin is None:
            return
        if not path.startswith(b"/"):
            raise Invalid("the request's target is not a path")
        token.check_http(method, self._origin + quote(path, PATH_CHARACTERS))


class _Body:
    """A WSGI body, which the server reads after the application has returned."""

    def __init__(self, steps: Steps, body: Iterable[bytes]) -> None:
        self._steps, self._body = steps, body
        self._ahead: list[bytes] = []

    def read_ahead(self) -> None:
        """An application that is a generator runs only now, and may still be denied."""
        with self._steps:
            self._chunks = iter(self._body)
        self._ahead = [chunk for chunk in [next(self, None)] if chunk is not None]

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        with self._steps:
            return self._ahead.pop() if self._ahead else next(self._chunks)

    def close(self) -> None:
        with self._steps:
            getattr(self._body, "close", lambda: None)()


class WSGIMiddleware(_Middleware):
    """Answers 401 without a live token, and 403 if the application raises Denied."""

    def _serve(self, token: Token, environ: dict[str, Any], start_response: Any) -> _Body:
        path = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
        self._authorize(token, environ["REQUEST_METHOD"], path.encode("latin-1") or b"/")
        environ["remit.token"] = token
        steps = Steps(token)
        with steps:
            body = _Body(steps, self.app(environ, start_response))
        try:
            body.read_ahead()
        except BaseException:
            body.close()
            raise
        return body

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        status = 401
        try:
            # Taken out, so that no error page or log of the application's shows it.
            header = Secret(environ.pop("HTTP_AUTHORIZATION", "").encode("latin-1"))
            token, status = self._authenticate(header), 403
            return self._serve(token, environ, start_response)
        except (Denied, Invalid, Unavailable) as error:
            code, headers, body = _refusal(error, status)
            cause = (type(error), error, error.__traceback__)
            start_response(f"{code.value} {code.phrase}", headers, cause if status == 403 else None)
            return [body]


class ASGIMiddleware(_Middleware):
    """As WSGIMiddleware. A refused WebSocket is closed."""

    @staticmethod
    def _take_header(scope: Message) -> Secret:
        found = [value for name, value in scope["headers"] if name.lower() == b"authorization"]
        scope["headers"] = [
            pair for pair in scope["headers"] if pair[0].lower() != b"authorization"
        ]
        return Secret(found[0] if len(found) == 1 else b"")

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        status, has_answered = 401, False

        async def send_and_note(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            scope = dict(scope)
            token, status = self._authenticate(self._take_header(scope)), 403
            self._authorize(token, scope.get("method", "GET"), scope["path"].encode())
            with token:
                await self.app({**scope, "remit.token": token}, receive, send_and_note)
        except (Denied, Invalid, Unavailable) as error:
            if has_answered:
                raise
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
                return
            code, headers, body = _refusal(error, status)
            encoded = [(name.encode(), value.encode()) for name, value in headers]
            await send({"type": "http.response.start", "status": code.value, "headers": encoded})
            await send({"type": "http.response.body", "body": body})
