"""Gate a CrewAI tool.

    agent = Agent(role=..., goal=..., backstory=..., tools=[gate(refund)])

This wraps the tool and uses no before_tool_call hook, because CrewAI swallows a hook's
exceptions and then runs the tool. It gives a call no id, so each call asks anew.
"""

from typing import Any

from crewai.tools import BaseTool

import gatepost

client = gatepost.Client()


def gate(tool: BaseTool) -> BaseTool:
    """Return a tool that sends each call through Gatepost."""
    schema = tool.args_schema.model_json_schema()

    def run(approved: dict[str, Any]) -> Any:
        try:
            return tool.run(**approved)
        except gatepost.StatusError:
            raise
        except Exception as error:  # CrewAI would answer it by calling the tool again at once
            raise gatepost.Failed(str(error)) from error

    class GatedTool(BaseTool):
        def _run(self, **args: Any) -> Any:
            call = gatepost.Call.from_model(
                tool.name, args, run_id=None, call_id=None, schema=schema
            )
            return client.answer(call, run).content

    return GatedTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.args_schema,
        cache_function=lambda *_: False,  # a cached answer would pass for a second run
    )
