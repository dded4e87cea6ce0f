"""ASGI middleware: holds, runs the application, and settles by the status of its answer."""

from __future__ import annotations

import asyncio
import ipaddress
import json
import logging
import re
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Optional, TypeVar

from .client import Stint, StintError, Verdict

Message = MutableMapping[str, Any]
Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]
Ask = Callable[[Scope], Optional[Mapping[str, Any]]]
Result = TypeVar("Result")

SETTLE_PAUSES = (0.1, 1.0, 5.0)
THREADS = 64
AWAY = {"status": 503, "title": "Service unavailable", "code": "unavailable"}
PROBLEM_MEMBERS = "status title code detail limit scope remaining reset retry_after".split()

log = logging.getLogger("stint")


@dataclass
class Metering:
    """At `request.state.stint`. The verdict is None if the call was let in with Stint away."""

    verdict: Verdict | None
    # For the handler to fill in: cost, usage, model. The rest is charged as it was held.
    used: dict[str, Any] = field(default_factory=dict)


def address_of(scope: Scope) -> str | None:
    try:
        return str(ipaddress.ip_address((scope.get("client") or [""])[0]))
    except ValueError:
        return None


def question_of(scope: Scope) -> dict[str, Any]:
    headers = {name.lower(): value.decode("latin-1") for name, value in scope["headers"]}
    bearer = re.match(r"(?i)bearer +(.+)", headers.get(b"authorization", ""))
    origin = re.fullmatch(r"[!-~]{1,255}", headers.get(b"origin", ""))
    return {
        "key": headers.get(b"x-api-key") or (bearer and bearer[1]),
        "ip": address_of(scope),
        "origin": origin and origin[0],
    }


def encoded(headers: Mapping[str, str]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]


async def refuse(send: Send, verdict: Mapping[str, Any], headers: Mapping[str, str]) -> None:
    status = verdict["status"]
    body = json.dumps({name: verdict[name] for name in PROBLEM_MEMBERS if name in verdict}).encode()
    own = {"content-type": "application/problem+json", "content-length": str(len(body))}
    if status == 401:
        own["www-authenticate"] = "Bearer"
    head = encoded({**headers, **own})
    await send({"type": "http.response.start", "status": status, "headers": head})
    await send({"type": "http.response.body", "body": body})


class StintMiddleware:
    """`ask` gives fields to lay over the request's key, address and origin, or None to let the
    request by unmetered. With Stint away, "refuse" answers 503, and "allow" records nothing."""

    def __init__(
        self,
        app: Application,
        stint: Stint,
        ask: Ask = lambda scope: {},
        when_away: Literal["refuse", "allow"] = "refuse",
    ) -> None:
        self.app = app
        self.stint = stint
        self.ask = ask
        self.when_away = when_away
        self._threads = ThreadPoolExecutor(THREADS, "stint")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own = self.ask(scope) if scope["type"] == "http" else None
        if own is None:
            return await self.app(scope, receive, send)
        question = {**question_of(scope), **({"key": None} if "tenant" in own else {}), **own}
        verdict = await self._hold(question)
        if verdict is None and self.when_away != "allow":
            return await refuse(send, AWAY, {"retry-after": "1"})
        if verdict and not verdict.allowed:
            return await refuse(send, verdict.body, verdict.headers)
        metering = Metering(verdict)
        scope.setdefault("state", {})["stint"] = metering
        status = 500

        async def send_dressed(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start" and verdict:
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *encoded(verdict.headers)]
            await send(message)

        try:
            await self.app(scope, receive, send_dressed)
        finally:
            if verdict and verdict.hold:
                settlement = {**metering.used, "status": status}
                await asyncio.shield(self._settle(verdict.hold, settlement))

    async def _run(self, call: Callable[[], Result]) -> Result:
        running = asyncio.get_running_loop().run_in_executor(self._threads, call)
        try:
            return await asyncio.wait_for(running, self.stint.timeout)
        except asyncio.TimeoutError as cause:
            raise StintError("Stint gave no answer in time", 0) from cause

    async def _hold(self, question: dict[str, Any]) -> Verdict | None:
        try:
            verdict = await self._run(partial(self.stint.hold, **question))
            if verdict.code != AWAY["code"]:
                return verdict
            log.warning("Stint cannot decide: %s", verdict.body.get("detail"))
        except StintError as error:
            if not error.away:
                raise
            log.warning("%s", error)
        return None

    async def _settle(self, hold: str, settlement: dict[str, Any]) -> None:
        for pause in (*SETTLE_PAUSES, None):
            try:
                await self._run(partial(self.stint.settle, hold, **settlement))
                return
            except StintError as error:
                if pause is None or not error.away:
                    log.error("The hold %s was not settled: %s", hold, error)
                    return
                await asyncio.sleep(pause)
