"""The routes of the HTTP API."""

import logging
import math
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from time import monotonic
from typing import Any
from urllib.parse import quote, urlencode

from ._call import Call
from ._errors import OMITTED, APIError
from ._json import dumps, exact
from ._request import Request, read_request
from ._service import OnQuestion, fits_header
from ._transport import Message, Transport

log = logging.getLogger("gatepost")

_MAX_OUTPUT = 1 << 20
# Only a decision or a question ends a long poll early. The first ones are short, because
# that is when a card is posted or fails to be.
_SHORTEST_POLL, _LONGEST_POLL = 1.0, 30.0


@dataclass(frozen=True)
class Claim:
    """Permits one execution of a call."""

    args: dict[str, Any] = field(repr=False)
    idempotency_key: str
    lease: float
    deadline: float
    """When the lease ends unless it is renewed, on the monotonic clock."""


def _read_claim(body: Any, sent: float) -> Claim:
    lease = float(body["lease_seconds"])
    if not (isinstance(body["args"], dict) and body["idempotency_key"] and lease > 0):
        raise ValueError("not a claim")
    # Counted from the asking, less a hundredth for drift, it ends here before it does there.
    return Claim(body["args"], body["idempotency_key"], lease, sent + 0.99 * lease)


def _read_request(body: Any, _: float) -> Request:
    return read_request(body)


def _read_ask(body: Any, sent: float) -> tuple[Request, Claim | None]:
    claimed = body["status"] == "running" and body.get("claim")
    return read_request(body), _read_claim(body["claim"], sent) if claimed else None


def _read_page(body: Any, _: float) -> tuple[list[Request], str | None]:
    return [read_request(each) for each in body["requests"]], body["next_cursor"]


def _path(request_id: str) -> str:
    return "/v1/requests/" + quote(request_id, safe="")


def deadline_in(timeout: float | None) -> float:
    """Turn seconds from now into a time on the monotonic clock."""
    if timeout is not None and not timeout >= 0:
        raise ValueError("timeout must be a number of seconds, or None")
    return math.inf if timeout is None else monotonic() + timeout


def is_taken(error: Exception) -> bool:
    """Tell whether a claim was refused because the request is no longer this claimant's."""
    return isinstance(error, APIError) and error.code in ("wrong_status", "lease_lost")


class API(Transport):
    """One method for each step."""

    async def ask(self, call: Call, claimant: str | None = None) -> tuple[Request, Claim | None]:
        """Make or find a request. There is a claim if policy allowed the call."""
        if call.key is not None and not fits_header(call.key):
            raise ValueError("the key is empty, or has a control character or a space at one end")
        body = {
            "tool": call.tool,
            "args": exact(call.args, "args"),
            "reason": call.reason,
            "requester": call.requester or self.service.requester,
            "run_id": call.run_id,
            "server": call.server,
            "schema": exact(call.schema, "schema"),
            "context": exact(call.context, "context"),
            "annotations": exact(call.annotations, "annotations"),
            "attachments": exact(call.attachments, "attachments"),
            "claimant": claimant,
        }
        body = {name: value for name, value in body.items() if value is not None}
        key = call.key or secrets.token_hex(16)
        return await self.send(Message("POST", "/v1/requests", _read_ask, body, key))

    async def get(self, request_id: str) -> Request:
        return await self.send(Message("GET", _path(request_id), _read_request))

    async def wait(self, request_id: str, seen: Callable[[Request], None] | None = None) -> Request:
        """Return a request once it is decided, or as it stands at the deadline."""
        poll, heard, on_question = _SHORTEST_POLL, 0, self.service.on_question
        while True:
            started = monotonic()
            hold = max(min(poll, self.deadline - started), 0)
            path = f"{_path(request_id)}?wait={math.ceil(hold * 1000)}ms"
            if on_question:
                path += "&questions=true"
            # The last poll ends at the deadline, so its answer needs a moment more.
            patient = API(self.service, self.io, self.deadline + _SHORTEST_POLL)
            request = await patient.send(Message("GET", path, _read_request, hold=hold))
            if on_question and request.status == "pending":
                await patient._answer(request, heard, on_question)
                heard = len(request.comments)
            if request.status != "pending" or monotonic() >= self.deadline:
                return request
            if seen:
                seen(request)
            # A replica that is shutting down answers at once.
            await self.io.sleep(started + _SHORTEST_POLL / 2 - monotonic())
            poll = min(2 * poll, _LONGEST_POLL)

    async def _answer(self, request: Request, heard: int, on_question: OnQuestion) -> None:
        """Answer the questions after the first `heard` comments."""
        try:
            answers = [
                await self.io.call(partial(on_question, comment, request), Future())
                for comment in request.comments[heard:]
                if comment.question in ("new", "read")
            ]
            if text := "\n\n".join(filter(None, answers)).strip():
                await self.reply(request.id, text)
        except Exception:  # the call can still be approved
            log.warning("A question about %s was not answered", request.id, exc_info=True)

    async def reply(self, request_id: str, text: str) -> Request:
        path = _path(request_id) + "/comments"
        return await self.send(Message("POST", path, _read_request, {"text": text}))

    async def claim(self, request_id: str, claimant: str) -> Claim:
        body = {"claimant": claimant}
        return await self.send(Message("POST", _path(request_id) + "/claim", _read_claim, body))

    async def cancel(self, request_id: str) -> Request:
        return await self.send(Message("POST", _path(request_id) + "/cancel", _read_request))

    async def abandon(self, request_id: str, claimant: str) -> Request:
        body = {"claimant": claimant}
        return await self.send(Message("POST", _path(request_id) + "/abandon", _read_request, body))

    async def report(self, request_id: str, claimant: str, ok: bool, output: object) -> None:
        """Record how an execution ended, with a note in place of an output that cannot be kept."""

        async def post(kept: object) -> None:
            body = {"claimant": claimant, "ok": ok, "output": kept}
            await self.send(Message("POST", _path(request_id) + "/result", _read_request, body))

        try:
            await post(_keepable(output))
        except APIError as refusal:
            if refusal.status_code not in (400, 413):
                raise
            await post({OMITTED: refusal.detail})

    async def requests(
        self,
        *,
        status: str | None = None,
        run_id: str | None = None,
        until: Callable[[Request], bool] = lambda _: False,
    ) -> list[Request]:
        """List requests, newest first, and stop before the first that `until` picks."""
        found: list[Request] = []
        query = {"status": status, "run_id": run_id, "limit": "100"}
        while True:
            path = "/v1/requests?" + urlencode({k: v for k, v in query.items() if v is not None})
            page, query["cursor"] = await self.send(Message("GET", path, _read_page))
            for request in page:
                if until(request):
                    return found
                found.append(request)
            if query["cursor"] is None:
                return found


def _keepable(output: object) -> object:
    try:
        kept: object = exact(output)
    except Exception:  # even a model's own serialiser; the call has run and must be reported
        return {OMITTED: f"The output is a {type(output).__name__} that does not encode as JSON."}
    if len(dumps(kept).encode()) > _MAX_OUTPUT:
        return {OMITTED: "The output is larger than 1 MiB."}
    return kept
