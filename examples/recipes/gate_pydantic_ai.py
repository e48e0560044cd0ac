"""Gate a Pydantic AI toolset.

agent = Agent(model, toolsets=[GatedToolset(FunctionToolset([refund]))])
"""

from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

import gatepost

client = gatepost.Client().aio


class GatedToolset(WrapperToolset[Any]):
    """Sends each call of the wrapped toolset through Gatepost."""

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def run(approved: dict[str, Any]) -> Any:
            try:
                typed = tool.args_validator.validate_python(approved)
            except ValidationError as error:
                raise gatepost.Failed("The approved arguments do not fit the tool.") from error
            return await self.wrapped.call_tool(name, typed, ctx, tool)

        call = gatepost.Call.from_model(
            name,
            tool_args,
            run_id=ctx.conversation_id,  # ctx.run_id changes when a conversation is resumed
            call_id=f"{len(ctx.messages)}/{ctx.tool_call_id}",
            schema=tool.tool_def.parameters_json_schema,
        )
        return (await client.answer(call, run)).content
