"""Stint's decision API. Calls block, and any number of threads may share a client."""

from __future__ import annotations

import json
import queue
import selectors
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

LIMIT_HEADERS = ("x-ratelimit-", "x-quota-", "ratelimit", "retry-after")


class StintError(Exception):
    """`status` is Stint's, or 0 if it gave no answer. `field` is the input at fault."""

    def __init__(self, message: str, status: int, field: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.field = field

    @property
    def away(self) -> bool:
        """Stint is down, slow or cannot record. Any other error is a mistake in the call."""
        return self.status == 0 or self.status >= 500


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    code: str
    retry_after: int
    hold: str | None
    headers: dict[str, str]  # The limit headers, to pass on to the caller.
    body: dict[str, Any]  # All of Stint's answer.


def is_open(connection: HTTPConnection) -> bool:
    """An idle connection has something to read only if Stint has closed it."""
    if connection.sock is None:
        return False
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return not selector.select(0)


class Stint:
    """`url` is the control port. Keyword arguments are the fields of the API."""

    def __init__(self, url: str, token: str, timeout: float = 1.0) -> None:
        self.timeout = timeout
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https"):
            raise ValueError("Stint's URL must start with http:// or https://")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._idle: queue.SimpleQueue[HTTPConnection] = queue.SimpleQueue()

    def check(self, **question: Any) -> Verdict:
        """Admits and charges. A refusal is a verdict, not an error."""
        return self._decide("/v1/check", question)

    def hold(self, **question: Any) -> Verdict:
        return self._decide("/v1/holds", question)

    def settle(self, hold: str, **settlement: Any) -> dict[str, Any]:
        """What the settlement leaves out was used as it was held. Safe to repeat."""
        return self._call("POST", f"/v1/holds/{quote(hold, safe='')}/settle", settlement)[0]

    def release(self, hold: str) -> dict[str, Any]:
        return self._call("DELETE", f"/v1/holds/{quote(hold, safe='')}", None)[0]

    def record(self, events: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Returns once they are on Stint's disk."""
        return self._call("POST", "/v1/events", [dict(event) for event in events])[0]

    def _decide(self, path: str, question: dict[str, Any]) -> Verdict:
        wait = f"{int(self.timeout * 500)}ms"
        body, headers = self._call("POST", path, {"wait": wait, **question})
        shown = {name: value for name, value in headers.items() if name.startswith(LIMIT_HEADERS)}
        hold = body.get("hold")
        return Verdict(body["allowed"], body["code"], body["retry_after"], hold, shown, body)

    def _connect(self) -> HTTPConnection:
        try:
            while True:
                connection = self._idle.get_nowait()
                if is_open(connection):
                    return connection
                connection.close()
        except queue.Empty:
            if self._url.scheme == "https":
                return HTTPSConnection(self._url.netloc, timeout=self.timeout)
            return HTTPConnection(self._url.netloc, timeout=self.timeout)

    def _call(self, method: str, path: str, body: object) -> tuple[dict[str, Any], dict[str, str]]:
        # As text, a Decimal is money and a datetime is a time.
        sent = None if body is None else json.dumps(body, default=as_text).encode()
        connection = self._connect()
        try:
            connection.request(method, self._url.path.rstrip("/") + path, sent, self._headers)
            answer = connection.getresponse()
            content = json.loads(answer.read())
        except (OSError, HTTPException, ValueError) as cause:
            connection.close()
            raise StintError(f"Stint gave no answer at {self._url.netloc}", 0) from cause
        self._idle.put(connection)
        if answer.status != 200:
            detail = content.get("detail", answer.reason)
            raise StintError(detail, answer.status, content.get("field"))
        return content, {name.lower(): value for name, value in answer.getheaders()}


def as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)
