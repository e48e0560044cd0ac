"""One call's way through the gate: ask, wait, claim, run and report."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from ._api import API, Claim, deadline_in, is_taken
from ._call import Call
from ._errors import OMITTED, APIError, Cancelled, Failed, GatepostError, Unknown, status_error
from ._lease import Lease
from ._request import Request

log = logging.getLogger("gatepost")

# How long these steps may outlast a caller that has been cancelled.
_WITHDRAW_TIME, _REPORT_TIME = 3.0, 60.0

_idempotency_key: ContextVar[str | None] = ContextVar("gatepost_idempotency_key", default=None)


def idempotency_key() -> str | None:
    """Inside a gated function, return a key that is the same in each execution of its request.

    Pass it to any API that takes one. Elsewhere it is None.
    """
    return _idempotency_key.get()


def _new_claimant() -> str:
    return secrets.token_hex(16)


@dataclass
class Execution:
    """Runs a function at most once. Arguments and stored outputs are as `loads` gives them."""

    api: API
    blocking: API
    """For the steps that run on another thread."""
    call: Call
    wait: bool
    read_stored: Callable[[Any], Any]
    """Turns an earlier execution's output into a result, or raises TypeError."""
    request: Request | None = None
    """The latest that was seen."""
    started: bool = False
    _claimant: str = field(default_factory=_new_claimant)

    async def run(self, function: Callable[[dict[str, Any]], Any]) -> Any:
        """Return what the function returns, or raise the reason why it did not run."""
        if not self.wait and self.call.key is None:
            raise ValueError("wait=False needs a key, by which to continue the call later")
        try:
            request, claim = await self._obtain()
        except BaseException:
            await self._give_up()
            raise
        if claim is not None:
            return await self._run_claimed(request, claim, function)
        if request.status == "pending" and self.call.key is None:
            await self._give_up()
            raise Cancelled("Nobody decided before the caller's timeout.", request)
        return self._stored(request)

    async def _obtain(self) -> tuple[Request, Claim | None]:
        request, claim = await self.api.ask(self.call, self._claimant)
        while True:
            self._see(request)
            if request.status == "pending" and self.wait:
                request = await self.api.wait(request.id, self._see)
                self._see(request)
            if request.status != "approved":
                return request, claim
            try:
                return request, await self.api.claim(request.id, self._claimant)
            except APIError as refusal:
                if not is_taken(refusal):
                    raise
            self._claimant = _new_claimant()  # the old one may have held a lease unawares
            request = await self.api.get(request.id)

    def _see(self, request: Request) -> None:
        known = self.request and self.request.delivery_error
        if request.delivery_error and request.delivery_error != known:
            log.warning(
                "Slack will not take the card of %s: %s", request.id, request.delivery_error
            )
        self.request = request

    async def _give_up(self) -> None:
        """Spare people a decision that nobody could use, for want of a key to find it by."""
        if self.request is not None and self.call.key is None:
            await self.api.io.outlast(self._withdraw(self.request))

    async def _withdraw(self, request: Request) -> None:
        with suppress(GatepostError):  # failing that, it expires
            await replace(self.blocking, deadline=deadline_in(_WITHDRAW_TIME)).cancel(request.id)

    def _stored(self, request: Request) -> Any:
        result = request.result
        if request.status == "succeeded" and result and not result.settled_by:
            with suppress(TypeError):
                if not (isinstance(result.output, dict) and OMITTED in result.output):
                    return self.read_stored(result.output)
        raise status_error(request)

    async def _run_claimed(
        self, request: Request, claim: Claim, function: Callable[[dict[str, Any]], Any]
    ) -> Any:
        lease = Lease(self.blocking, request.id, self._claimant, claim)
        token = _idempotency_key.set(claim.idempotency_key)
        try:
            output = await self._attempt(request, lease, lambda: function(claim.args))
        except GeneratorExit:  # a coroutine that is being closed cannot wait for anything
            lease.release()
            raise
        except BaseException as error:
            # After a cancellation or Ctrl-C, too, nobody knows how far the function got.
            if isinstance(error, Unknown) or not isinstance(error, Exception):
                lease.release()
                await self.api.io.outlast(self._abandon(request))
            else:
                failure = {"error": _describe(error)}
                await self.api.io.outlast(self._report(request, lease, False, failure))
            raise
        finally:
            _idempotency_key.reset(token)
        await self.api.io.outlast(self._report(request, lease, True, output))
        return output

    async def _attempt(self, request: Request, lease: Lease, function: Callable[[], Any]) -> Any:
        if not lease.held:
            raise Failed("It did not start, because its lease had already ended.", request)
        self.started = True
        try:
            return await self.api.io.call(function, lease.lost)
        except Exception as error:
            if lease.lost.done() and not isinstance(error, Unknown):
                raise Unknown("The lease on it was lost.", request) from error
            raise

    async def _report(self, request: Request, lease: Lease, ok: bool, output: object) -> None:
        api = replace(self.blocking, deadline=deadline_in(_REPORT_TIME))
        try:
            await api.report(request.id, self._claimant, ok, output)
        except GatepostError as error:  # raising it would invite a second call
            log.warning(
                "A person must settle %s, whose result was not taken: %s", request.id, error
            )
            await self._abandon(request)
        finally:
            lease.release()

    async def _abandon(self, request: Request) -> None:
        """Have a person asked now. Failing that, one is asked when the lease ends."""
        api = replace(self.blocking, deadline=deadline_in(_WITHDRAW_TIME))
        with suppress(GatepostError):
            await api.abandon(request.id, self._claimant)


def _describe(error: Exception) -> str:
    return error.message if isinstance(error, Failed) else f"{type(error).__name__}: {error}"
