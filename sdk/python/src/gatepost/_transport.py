"""HTTP messages that are safe to repeat, and when to repeat them."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, TypeVar

import httpx

from ._errors import APIError, GatepostError, Unreachable
from ._io import IO
from ._json import dumps, loads
from ._service import Service

T = TypeVar("T")

_ATTEMPT_TIME = 15.0  # after which a connection counts as dead
_SHORTEST_ATTEMPT = 1.0  # however near the deadline is
_DOUBTFUL_SECONDS = 2.0  # for a failure that waiting may never cure
_FIRST_BACKOFF, _MAX_BACKOFF, _MAX_RETRY_AFTER = 0.1, 3.0, 60.0
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


@dataclass(frozen=True)
class Message(Generic[T]):
    """An HTTP request, and how to read its answer."""

    method: str
    path: str
    read: Callable[[Any, float], T]
    """Takes the decoded body, and the time at which the message was sent."""
    body: object = None
    key: str | None = None
    hold: float = 0
    """How long the service may keep the answer back."""


@dataclass(frozen=True)
class Transport:
    """Sends messages until a deadline, which is on the monotonic clock."""

    service: Service
    io: IO
    deadline: float = math.inf

    async def send(self, message: Message[T]) -> T:
        """Repeat a message until it has an answer."""
        request = self._request(message)
        backoff, doubtful_since = _FIRST_BACKOFF, math.inf
        while True:
            sent = monotonic()
            limit = max(min(_ATTEMPT_TIME + message.hold, self.deadline - sent), _SHORTEST_ATTEMPT)
            request.extensions["timeout"] = httpx.Timeout(limit).as_dict()
            failure: GatepostError
            try:
                response = await self.io.send(request)
            except httpx.RequestError as error:
                failure, retry_after = self._unreachable(str(error) or type(error).__name__), 0.0
            else:
                if response.status_code in (200, 201):
                    return self._read(message, response, sent)
                failure, retry_after = self._refusal(response)
                if not _may_pass(failure):
                    raise failure

            bug = isinstance(failure, APIError) and failure.status_code == 500
            outage = self.service.reached and not bug
            doubtful_since = math.inf if outage else min(doubtful_since, sent)
            now = monotonic()
            if now >= self.deadline or now - doubtful_since > _DOUBTFUL_SECONDS:
                foreign = isinstance(failure, APIError) and failure.code is None
                raise self._unreachable(str(failure)) if foreign else failure
            pause = max(retry_after, backoff / 2) + random.uniform(0, backoff / 2)
            await self.io.sleep(min(pause, self.deadline - now))
            backoff = min(2 * backoff, _MAX_BACKOFF)

    def _request(self, message: Message[T]) -> httpx.Request:
        headers = {
            "Authorization": f"Bearer {self.service.api_key}",
            "User-Agent": "gatepost-python",
        }
        content = None
        if message.body is not None:
            headers["Content-Type"], content = "application/json", dumps(message.body).encode()
        if message.key is not None:
            headers["Idempotency-Key"] = message.key
        encoded = {name.encode(): value.encode() for name, value in headers.items()}
        url = self.service.url + message.path
        return httpx.Request(message.method, url, headers=encoded, content=content)

    def _read(self, message: Message[T], response: httpx.Response, sent: float) -> T:
        try:
            answer = message.read(loads(response.content), sent)
        except _UNREADABLE:  # any server can say 200
            raise self._foreign(response) from None
        self.service.reached = True
        return answer

    def _refusal(self, response: httpx.Response) -> tuple[APIError, float]:
        try:
            problem = loads(response.content)
            refusal = APIError(str(problem["detail"]), response.status_code, str(problem["code"]))
        except _UNREADABLE:
            refusal = self._foreign(response)
        seconds = response.headers.get("Retry-After", "")
        retry_after = min(float(seconds), _MAX_RETRY_AFTER) if seconds.isdecimal() else 0
        if refusal.code or retry_after:
            self.service.reached = True
        return refusal, retry_after

    def _foreign(self, response: httpx.Response) -> APIError:
        url = self.service.url
        detail = f"The answer from {url} is not Gatepost's. Check GATEPOST_URL and any proxy."
        if response.is_redirect:  # which could carry the key and the arguments elsewhere
            detail = f"{url} redirects, which is never followed. Set GATEPOST_URL to its target."
        return APIError(detail, response.status_code)

    def _unreachable(self, cause: str) -> Unreachable:
        return Unreachable(
            f"Gatepost cannot be reached at {self.service.url} ({cause}). "
            "Start the service, or correct GATEPOST_URL."
        )


def _may_pass(refusal: APIError) -> bool:
    status = refusal.status_code
    return status in (408, 429, 500) or status > 501 or refusal.code == "frozen"
