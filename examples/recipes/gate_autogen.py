"""Gate an AutoGen agent's tools.

agent = AssistantAgent("billing", model, workbench=GatedWorkbench(tools, run_id=ticket))
"""

from collections.abc import Mapping
from typing import Any

from autogen_core import CancellationToken
from autogen_core.tools import BaseTool, StaticWorkbench, TextResultContent, ToolResult

import gatepost

client = gatepost.Client().aio


# Not a StaticStreamWorkbench: an agent would use its call_tool_stream, and pass the gate by.
class GatedWorkbench(StaticWorkbench):
    """Sends each call through Gatepost."""

    def __init__(self, tools: list[BaseTool[Any, Any]], run_id: str | None = None) -> None:
        super().__init__(tools)
        self._run_id = run_id

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        call_tool = super().call_tool

        async def run(approved: dict[str, Any]) -> str:
            if cancellation_token and cancellation_token.is_cancelled():
                raise gatepost.Failed("The run was cancelled before the tool started.")
            result = await call_tool(name, approved, cancellation_token, call_id)
            if result.is_error:
                raise gatepost.Failed(result.to_text())
            return result.to_text()

        schemas = {tool["name"]: tool.get("parameters") for tool in await self.list_tools()}
        if name in schemas:
            call = gatepost.Call.from_model(
                name, arguments or {}, run_id=self._run_id, call_id=call_id, schema=schemas[name]
            )
            answer = await client.answer(call, run)
        else:
            answer = gatepost.Answer(ok=False, note=f"There is no tool named {name}.")
        text = TextResultContent(content=answer.text)
        return ToolResult(name=name, result=[text], is_error=not answer.ok)
