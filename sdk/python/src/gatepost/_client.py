"""The blocking and the asyncio client, which are two faces of the same coroutines."""

import functools
import inspect
import os
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

import httpx

from ._answer import Answer, answer
from ._api import API, deadline_in
from ._call import Call
from ._execution import Execution
from ._io import Asyncio, Blocking, finish
from ._json import natural
from ._request import Request
from ._service import OnQuestion, find_service

R = TypeVar("R")


class AsyncClient:
    """The methods of `Client` for asyncio. Get one from `Client.aio`; it works on any loop."""

    def __init__(self, api: API, blocking: API) -> None:
        self._api, self._blocking = api, blocking

    async def run(
        self,
        call: Call,
        function: Callable[[dict[str, Any]], Awaitable[R]],
        *,
        wait: bool = True,
        timeout: float | None = None,
    ) -> R:
        """See `Client.run`. The function is cancelled if the lease on the call is lost."""
        refuse_generator(function)
        execution = self._execution(call, wait, timeout)
        return cast(R, await execution.run(lambda args: function(natural(args, call.args))))

    async def answer(
        self,
        call: Call,
        function: Callable[[dict[str, Any]], Awaitable[object]],
        *,
        wait: bool = True,
        timeout: float | None = None,
    ) -> Answer:
        """See `Client.answer`."""
        refuse_generator(function)
        execution = self._execution(call, wait, timeout)
        return await answer(execution, lambda args: function(natural(args, call.args)))

    async def ask(self, call: Call, *, timeout: float | None = None) -> Request:
        """See `Client.ask`."""
        request, _ = await self._within(timeout).ask(call)
        return request

    async def get(self, request_id: str, *, timeout: float | None = None) -> Request:
        """See `Client.get`."""
        return await self._within(timeout).get(request_id)

    async def wait(self, request_id: str, *, timeout: float | None = None) -> Request:
        """See `Client.wait`."""
        return await self._within(timeout).wait(request_id)

    async def reply(self, request_id: str, text: str, *, timeout: float | None = None) -> Request:
        """See `Client.reply`."""
        return await self._within(timeout).reply(request_id, text)

    async def cancel(self, request_id: str, *, timeout: float | None = None) -> Request:
        """See `Client.cancel`."""
        return await self._within(timeout).cancel(request_id)

    async def requests(
        self, *, status: str | None = None, run_id: str | None = None, timeout: float | None = None
    ) -> list[Request]:
        """See `Client.requests`."""
        return await self._within(timeout).requests(status=status, run_id=run_id)

    def _within(self, timeout: float | None) -> API:
        return replace(self._api, deadline=deadline_in(timeout))

    def _execution(self, call: Call, wait: bool, timeout: float | None) -> Execution:
        return Execution(self._within(timeout), self._blocking, call, wait, natural)


class Client:
    """Talks to one service as one agent. Threads may share it.

    The options default to GATEPOST_URL, GATEPOST_API_KEY and GATEPOST_REQUESTER. Once the
    service has been reached, each method waits out restarts, overload and freezes, for
    `timeout` seconds or without end.

    `on_question(comment, request)` hears each question that an approver asks under a card
    while the client waits. Text that it returns is posted there as the answer. With `aio` it
    may be async. Without it, the approver is told to expect no answer.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        requester: str | None = None,
        on_question: OnQuestion | None = None,
    ) -> None:
        service, tls = find_service(url, api_key, requester), httpx.create_ssl_context()
        service.on_question = on_question
        io = Blocking(tls)
        weakref.finalize(io, io.http.close)
        blocking = API(service, io)
        self._steps = AsyncClient(blocking, blocking)
        self.aio = AsyncClient(API(service, Asyncio(tls)), blocking)
        """The same methods for asyncio."""

    def run(
        self,
        call: Call,
        function: Callable[[dict[str, Any]], R],
        *,
        wait: bool = True,
        timeout: float | None = None,
    ) -> R:
        """Ask, wait for the decision, run the function at most once, and report how it ended.

        The function gets the approved arguments, as JSON values. If it does not run, a
        `GatepostError` says why. If the key has already succeeded, the result is the JSON
        that was stored.

        A request that is undecided after `timeout`, or at once with `wait=False`, raises
        `Pending`, and the same call continues it later. One without a key is withdrawn.
        """
        return finish(self._steps.run(call, _blocking(function), wait=wait, timeout=timeout))

    def answer(
        self,
        call: Call,
        function: Callable[[dict[str, Any]], object],
        *,
        wait: bool = True,
        timeout: float | None = None,
    ) -> Answer:
        """Do as `run`, for a model: an edit, or the reason for not running, is put in words.

        It still raises `Pending`, and the function's errors other than a `StatusError`.
        """
        return finish(self._steps.answer(call, _blocking(function), wait=wait, timeout=timeout))

    def ask(self, call: Call, *, timeout: float | None = None) -> Request:
        """Make a request, or find the one that the key made before. Nothing runs."""
        return finish(self._steps.ask(call, timeout=timeout))

    def get(self, request_id: str, *, timeout: float | None = None) -> Request:
        """Return a request as it stands."""
        return finish(self._steps.get(request_id, timeout=timeout))

    def wait(self, request_id: str, *, timeout: float | None = None) -> Request:
        """Return a request once it is decided, or as it stands after `timeout`."""
        return finish(self._steps.wait(request_id, timeout=timeout))

    def reply(self, request_id: str, text: str, *, timeout: float | None = None) -> Request:
        """Write under a request's card, and so answer its questions. The text is shown as it is."""
        return finish(self._steps.reply(request_id, text, timeout=timeout))

    def cancel(self, request_id: str, *, timeout: float | None = None) -> Request:
        """Withdraw a request that has not started to run."""
        return finish(self._steps.cancel(request_id, timeout=timeout))

    def requests(
        self, *, status: str | None = None, run_id: str | None = None, timeout: float | None = None
    ) -> list[Request]:
        """List this agent's requests, newest first."""
        return finish(self._steps.requests(status=status, run_id=run_id, timeout=timeout))


def is_async(function: Callable[..., Any]) -> bool:
    """Say whether a function, or an object that is called like one, is an `async def`."""
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def refuse_generator(function: Callable[..., Any]) -> None:
    """Raise for a function whose call only prepares its work."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a generator would run after its result is reported; return a list")


def _blocking(function: Callable[[dict[str, Any]], R]) -> Callable[[dict[str, Any]], Awaitable[R]]:
    """Refuse an async function before anybody is asked to approve its call."""
    if is_async(function):
        raise TypeError("the function is async; use client.aio")
    return cast(Callable[[dict[str, Any]], Awaitable[R]], function)  # Blocking awaits nothing


def client_or_default(client: Client | None) -> Client:
    """Fall back on one shared client, made from the environment when it is first needed."""
    settings = (os.environ.get(f"GATEPOST_{name}") for name in ("URL", "API_KEY", "REQUESTER"))
    return client or _shared(os.getpid(), *settings)


@functools.lru_cache(maxsize=1)
def _shared(*_identity: object) -> Client:
    # The process id is part of the identity, because a fork must not share connections.
    return Client()
