"""The wrapper around each tool call, which LangGraph's ToolNode and LangChain's agents share."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from .._answer import Answer
from .._call import Call
from .._client import AsyncClient, Client, client_or_default
from .._errors import OMITTED, Failed, Pending
from .._io import finish

Reply = ToolMessage | Command[Any]

INTERRUPT_KEY = "gatepost_request"
"""Where an interrupt's value holds the id of the request that it waits for."""


class Gate:
    """Gates every tool call but those of the tools that `skip` names."""

    def __init__(
        self, *, pause: bool = False, skip: Collection[str] = (), client: Client | None = None
    ) -> None:
        if isinstance(skip, str):
            raise TypeError("skip must be a list of tool names")
        self._pause, self._skip, self._client = pause, frozenset(skip), client

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]
    ) -> Reply:
        """Gate a call in a graph that is run with `invoke` or `stream`."""
        if request.tool_call["name"] in self._skip:
            return handler(request)
        if isinstance(request.tool, StructuredTool | Tool) and request.tool.func is None:
            raise TypeError(f"{request.tool.name} is async; run the graph with ainvoke or astream")
        attempt = _Attempt(request)
        steps = client_or_default(self._client)._steps
        return finish(self._gate(steps, attempt, lambda a: attempt.keep(handler(attempt.using(a)))))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        """Gate a call in a graph that is run with `ainvoke` or `astream`."""
        if request.tool_call["name"] in self._skip:
            return await handler(request)
        attempt = _Attempt(request)

        async def run(args: dict[str, Any]) -> object:
            return attempt.keep(await handler(attempt.using(args)))

        return await self._gate(client_or_default(self._client).aio, attempt, run)

    async def _gate(
        self, steps: AsyncClient, attempt: "_Attempt", run: Callable[[dict[str, Any]], Any]
    ) -> Reply:
        call = _describe(attempt.request)
        if attempt.request.tool is None:  # nobody should be asked about a call that cannot run
            return attempt.reply(Answer(ok=False, note=f"There is no tool named {call.tool}."))
        if self._pause and call.key is None:
            raise ValueError("pause=True needs a checkpointer, and a thread_id in the config")
        while True:
            try:
                return attempt.reply(await steps.answer(call, run, wait=not self._pause))
            except Pending as pending:
                waiting = {INTERRUPT_KEY: pending.request.id, "tool": call.tool}
            interrupt(waiting)  # what it returns decides nothing: only Gatepost does


def tool_node(
    tools: Sequence[BaseTool | Callable[..., Any]],
    *,
    pause: bool = False,
    skip: Collection[str] = (),
    client: Client | None = None,
    **options: Any,
) -> ToolNode:
    """Make a `ToolNode` whose calls go through Gatepost.

    Args:
        tools: As for `ToolNode`.
        pause: Interrupt the thread instead of waiting. A `Worker` resumes it.
        skip: The names of tools that run without asking Gatepost.
        client: By default, one made from the environment.
        **options: Passed to `ToolNode`.
    """
    if pause and options.get("handle_tool_errors"):
        raise ValueError("with handle_tool_errors, ToolNode swallows the pause; leave it out")
    gate = Gate(pause=pause, skip=skip, client=client)
    return ToolNode(
        tools, wrap_tool_call=gate.wrap_tool_call, awrap_tool_call=gate.awrap_tool_call, **options
    )


class _Attempt:
    """Keeps the tool's own reply, of which Gatepost stores only the content."""

    def __init__(self, request: ToolCallRequest) -> None:
        self.request = request
        self._reply: Reply | None = None

    def using(self, args: dict[str, Any]) -> ToolCallRequest:
        return self.request.override(tool_call={**self.request.tool_call, "args": args})

    def keep(self, reply: Reply) -> object:
        if isinstance(reply, ToolMessage) and reply.status == "error":
            raise Failed(reply.text)
        self._reply = reply
        if isinstance(reply, ToolMessage):
            return reply.content
        return {OMITTED: "It was a Command, which cannot be replayed."}

    def reply(self, answer: Answer) -> Reply:
        call = self.request.tool_call
        if self._reply is None:
            message = ToolMessage(
                answer.output or "",
                tool_call_id=call["id"],
                name=call["name"],
                status="success" if answer.ok else "error",
            )
            return self._noted(message, answer.note)
        if isinstance(self._reply, ToolMessage):
            return self._noted(self._reply, answer.note)
        return replace(self._reply, update=self._noted_within(self._reply.update, answer.note))

    def _noted_within(self, update: Any, note: str) -> Any:
        if isinstance(update, ToolMessage) and update.tool_call_id == self.request.tool_call["id"]:
            return self._noted(update, note)
        if note and isinstance(update, dict):
            return {name: self._noted_within(value, note) for name, value in update.items()}
        if note and isinstance(update, list):
            return [self._noted_within(value, note) for value in update]
        return update

    @staticmethod
    def _noted(message: ToolMessage, note: str) -> ToolMessage:
        if not note:
            return message
        content = message.content
        if isinstance(content, str):
            return message.model_copy(update={"content": f"{note}\n{content}".rstrip()})
        return message.model_copy(update={"content": [{"type": "text", "text": note}, *content]})


def _describe(request: ToolCallRequest) -> Call:
    call, config = request.tool_call, request.runtime.config.get("configurable", {})
    thread = config.get("thread_id")
    # A call's id may come again in a later turn, so the turn is part of its identity.
    turn = _message_id(request) or config.get("checkpoint_ns")
    return Call.from_model(
        call["name"],
        call["args"],
        run_id=None if thread is None else str(thread),
        call_id=f"{turn}/{call['id']}",
        schema=_schema(request.tool),
    )


def _message_id(request: ToolCallRequest) -> str | None:
    state = request.state
    messages = (
        state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    )
    for message in reversed(messages if isinstance(messages, list) else []):
        if isinstance(message, AIMessage):
            made = any(call["id"] == request.tool_call["id"] for call in message.tool_calls)
            return message.id if made else None
    return None


def _schema(tool: BaseTool | None) -> dict[str, Any] | None:
    schema = tool.tool_call_schema if tool else None
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        return schema.model_json_schema()
    return schema if isinstance(schema, dict) else None
