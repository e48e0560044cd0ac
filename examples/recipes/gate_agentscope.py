"""Gate an AgentScope 2 agent.

    agent = Agent(name=..., model=..., toolkit=toolkit, middlewares=[GatepostMiddleware()])

AgentScope checks its own permissions first, so allow the tools there. Output is not streamed.
"""

import json
from collections.abc import AsyncGenerator, Callable
from typing import Any

from agentscope.agent import Agent
from agentscope.message import TextBlock, ToolResultState
from agentscope.middleware import MiddlewareBase
from agentscope.tool import ToolChunk, ToolResponse

import gatepost

client = gatepost.Client().aio


class GatepostMiddleware(MiddlewareBase):
    """Sends each tool call through Gatepost. List it last."""

    async def on_acting(
        self,
        agent: Agent,
        input_kwargs: dict[str, Any],
        next_handler: Callable[..., AsyncGenerator[Any, None]],
    ) -> AsyncGenerator[ToolChunk | ToolResponse, None]:
        block = input_kwargs["tool_call"]

        async def run(approved: dict[str, Any]) -> str:
            edited = block.model_copy(update={"input": json.dumps(approved)})
            *_, response = [item async for item in next_handler(tool_call=edited)]
            text = "\n".join(part.text for part in response.content if isinstance(part, TextBlock))
            if response.state == ToolResultState.INTERRUPTED:
                raise gatepost.Unknown(text)
            if response.state != ToolResultState.SUCCESS:
                raise gatepost.Failed(text)
            return text

        tool = await agent.toolkit.get_tool(block.name)
        call = gatepost.Call.from_model(
            block.name,
            json.loads(block.input or "{}"),
            run_id=agent.state.session_id,
            call_id=f"{agent.state.reply_id}/{block.id}",
            schema=tool.input_schema if tool else None,
        )
        answer = await client.answer(call, run)
        content = [TextBlock(text=answer.text)]
        state = ToolResultState.SUCCESS if answer.ok else ToolResultState.ERROR
        yield ToolChunk(content=content, state=state)
        yield ToolResponse(content=content, state=state)
