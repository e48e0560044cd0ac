"""Gate an Agno agent's tools.

    agent = Agent(model=model, tools=[refund], tool_hooks=[gate])

The hook is not async, because Agent.run skips an async hook and runs the tool. So it refuses an
async tool, before anybody is asked. An agent that has some takes no tool_hooks: put
@gatepost.gated on its async tools, and @tool(tool_hooks=[gate]) on the others.

A hook gets no call id and no schema, so each call asks anew, and the card shows no defaults.
A tool's output is not streamed.
"""

import inspect
from collections.abc import Callable
from typing import Any

from agno.run import RunContext

import gatepost

client = gatepost.Client()


def gate(
    function_name: str,
    function_call: Callable[..., Any],
    arguments: dict[str, Any],
    run_context: RunContext | None = None,
) -> Any:
    """Send a call through Gatepost. List this hook last."""
    if inspect.iscoroutinefunction(function_call):
        raise TypeError(
            f"{function_name} did not run, because it or one of its hooks is async. "
            "Gate it with @gatepost.gated in place of this hook."
        )

    def run(approved: dict[str, Any]) -> Any:
        if not arguments and approved:
            raise gatepost.Failed("Agno cannot add arguments to a call that had none.")
        # Agno runs the tool with this very dict, whatever function_call is given.
        arguments.clear()
        arguments.update(approved)
        result = function_call(**arguments)
        # A generator does its work as it is read, which must be before the report.
        return "".join(map(str, result)) if inspect.isgenerator(result) else result

    run_id = run_context.run_id if run_context else None
    return client.answer(gatepost.Call(function_name, dict(arguments), run_id=run_id), run).content
