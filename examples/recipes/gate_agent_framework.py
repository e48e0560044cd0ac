"""Gate a Microsoft Agent Framework agent.

    agent = Agent(client=chat_client, tools=[refund], middleware=[GatepostMiddleware()])

Run it with a session, so that a call which is resumed finds its request again.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from agent_framework import FunctionInvocationContext, FunctionMiddleware

import gatepost

client = gatepost.Client().aio


class GatepostMiddleware(FunctionMiddleware):
    """Sends each function call through Gatepost. List it last."""

    async def process(
        self, context: FunctionInvocationContext, call_next: Callable[[], Awaitable[None]]
    ) -> None:
        async def run(approved: dict[str, Any]) -> Any:
            context.arguments = approved
            await call_next()
            if isinstance(context.result, list):  # of Content
                return "\n".join(getattr(item, "text", None) or "" for item in context.result)
            return context.result

        call = gatepost.Call.from_model(
            context.function.name,
            dict(context.arguments),
            run_id=context.session.session_id if context.session else None,
            call_id=context.metadata.get("call_id"),
            schema=context.function.parameters(),
        )
        answer = await client.answer(call, run)
        if answer.note or context.result is None:
            context.result = answer.text
