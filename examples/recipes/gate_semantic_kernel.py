"""Gate a Semantic Kernel.

    kernel.add_filter(FilterTypes.AUTO_FUNCTION_INVOCATION, gate(run_id=ticket))

Rules match a function as "plugin-function". Add this filter last: it calls no later one.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from semantic_kernel.filters import AutoFunctionInvocationContext
from semantic_kernel.functions import FunctionResult, KernelArguments

import gatepost

client = gatepost.Client().aio


def gate(run_id: str | None = None) -> Callable[..., Awaitable[None]]:
    """Return a filter that sends each call by the model through Gatepost."""

    async def gatepost_filter(context: AutoFunctionInvocationContext, next: object) -> None:
        function, given = context.function, context.arguments
        # The kernel's own arguments can fill a parameter too, so they are shown as well.
        shown = [p for p in function.parameters if p.include_in_function_choices]
        args = {p.name: p.default_value for p in shown if p.default_value is not None}
        args |= {p.name: given[p.name] for p in shown if p.name in given}

        async def run(approved: dict[str, Any]) -> str:
            unseen = {name: value for name, value in given.items() if name not in args}
            arguments = KernelArguments(given.execution_settings)
            arguments.update(unseen | approved)
            try:  # not through next, which turns an error into an ordinary result
                return str(await function.invoke(context.kernel, arguments))
            except gatepost.StatusError:
                raise
            except Exception as error:
                raise gatepost.Failed(str(error)) from error

        call_id = context.function_call_content.id if context.function_call_content else None
        call = gatepost.Call.from_model(
            function.fully_qualified_name, args, run_id=run_id, call_id=call_id
        )
        answer = await client.answer(call, run)
        context.function_result = FunctionResult(function=function.metadata, value=answer.text)

    return gatepost_filter
