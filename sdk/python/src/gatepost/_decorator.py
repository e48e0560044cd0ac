"""The decorator that gates any function."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar, overload

from ._call import Attachment, Call
from ._client import AsyncClient, Client, client_or_default, is_async, refuse_generator
from ._io import finish
from ._signature import Signature

F = TypeVar("F", bound=Callable[..., Any])
FromArguments = Callable[[Mapping[str, Any]], str | None]


@overload
def gated(function: F, /) -> F: ...
@overload
def gated(
    *,
    tool: str | None = None,
    key: FromArguments | None = None,
    reason: str | FromArguments | None = None,
    requester: str | FromArguments | None = None,
    run_id: str | FromArguments | None = None,
    attachments: Callable[[Mapping[str, Any]], Sequence[Attachment]] | None = None,
    omit: Collection[str] = (),
    wait: bool = True,
    timeout: float | None = None,
    client: Client | None = None,
) -> Callable[[F], F]: ...
def gated(
    function: Callable[..., Any] | None = None,
    /,
    *,
    tool: str | None = None,
    key: FromArguments | None = None,
    reason: str | FromArguments | None = None,
    requester: str | FromArguments | None = None,
    run_id: str | FromArguments | None = None,
    attachments: Callable[[Mapping[str, Any]], Sequence[Attachment]] | None = None,
    omit: Collection[str] = (),
    wait: bool = True,
    timeout: float | None = None,
    client: Client | None = None,
) -> Any:
    """Make each call of a function, sync or async, go through `Client.run`.

    The function gets the approved arguments, rebuilt from JSON by its type hints.

    Args:
        function: What to gate, when the decorator is used without options.
        tool: The name that rules match; by default the function's.
        key: Makes `Call.key` from the arguments, which it gets by name.
        reason: `Call.reason`, or a function like `key`.
        requester: `Call.requester`, or a function like `key`.
        run_id: `Call.run_id`, or a function like `key`.
        attachments: Makes `Call.attachments` from the arguments, like `key`.
        omit: Parameters that are passed on unseen, such as a connection. `self` always is.
        wait: False raises `Pending` instead of waiting. It needs `key`.
        timeout: As for `Client.run`.
        client: By default, one made from the environment.
    """
    if key is not None and not callable(key):
        raise TypeError("key must be a function of the arguments, or every call would share it")
    if not wait and key is None:
        raise ValueError("wait=False needs a key, by which to continue the call later")
    options = {
        "key": key,
        "reason": reason,
        "requester": requester,
        "run_id": run_id,
        "attachments": attachments,
    }

    def decorate(target: Callable[..., Any]) -> Callable[..., Any]:
        name = tool or getattr(target, "__name__", None)
        if not callable(target) or not name:
            raise TypeError('gated takes a function with a name; otherwise use gated(tool="name")')
        refuse_generator(target)
        signature = Signature(target, omit)

        async def run(steps: AsyncClient, given: dict[str, Any]) -> Any:
            details: dict[str, Any] = {
                k: v(given) if callable(v) else v for k, v in options.items()
            }
            call = Call(name, signature.show(given), schema=signature.schema, **details)
            execution = steps._execution(call, wait, timeout)
            execution.read_stored = signature.read_result
            return await execution.run(lambda approved: signature.apply(approved, given))

        def blocking(*args: Any, **kwargs: Any) -> Any:
            return finish(run(client_or_default(client)._steps, signature.bind(args, kwargs)))

        async def suspending(*args: Any, **kwargs: Any) -> Any:
            return await run(client_or_default(client).aio, signature.bind(args, kwargs))

        return functools.wraps(target)(suspending if is_async(target) else blocking)

    return decorate if function is None else decorate(function)
