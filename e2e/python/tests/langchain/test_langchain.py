import asyncio

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_model import ScriptedModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from pydantic import BaseModel
from support import background

from gatepost.langchain import GatepostMiddleware
from gatepost.langgraph import Worker, tool_node

ASK = {"messages": ["Go."]}


@pytest.fixture
def config(desk):
    return {"configurable": {"thread_id": desk.run_id}}


@pytest.fixture
def ledger():
    return []


@pytest.fixture
def tools(ledger):
    def refund(amount: int, currency: str = "EUR") -> str:
        """Refund."""
        ledger.append(amount)
        return "Refunded."

    def get_balance() -> str:
        """Look up."""
        ledger.append("balance")
        return "Plenty."

    return [refund, get_balance]


def agent(tools, calls, **options):
    middleware = [GatepostMiddleware(**options)]
    model = ScriptedModel(calls=calls)
    return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())


def graph(tools, calls, **options):
    model, builder = ScriptedModel(calls=calls), StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", tool_node(tools, **options))
    builder.add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition).compile(InMemorySaver())


def nested(tools, calls, **options):
    middleware = [GatepostMiddleware(**options)]
    inner = create_agent(ScriptedModel(calls=calls), tools, middleware=middleware)
    builder = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner")
    return builder.compile(InMemorySaver())


def told(app, config):
    return app.get_state(config).values["messages"][-1].text


@pytest.mark.parametrize("build", [agent, graph, nested])
def test_parallel_calls_pause_and_each_runs_once(build, tools, ledger, desk, config):
    calls = [("get_balance", {}), ("refund", {"amount": 1}), ("refund", {"amount": 2})]
    app = build(tools, calls, pause=True)
    app.invoke(ASK, config)
    worker = Worker(app)
    assert worker.sweep() == []

    desk.press("Approve")
    assert worker.sweep() == [desk.run_id]
    assert worker.sweep() == []
    assert len(ledger) == 2

    desk.press("Reject", "Once is enough.")
    assert Worker(app).sweep() == [desk.run_id]  # a worker that was not there for the decision
    assert worker.sweep() == []
    assert len(ledger) == 2
    for text in ("Plenty.", "Refunded.", "Once is enough."):
        assert text in told(app, config)


def test_a_resume_value_approves_nothing(tools, ledger, desk, config):
    app = agent(tools, [("refund", {"amount": 80})], pause=True)
    app.invoke(ASK, config)
    assert "__interrupt__" in app.invoke(Command(resume={"type": "approve"}), config)
    assert ledger == []
    desk.press("Approve")
    Worker(app).sweep()
    assert ledger == [80]


def test_the_async_worker_tells_of_a_response(tools, ledger, desk, config):
    app = agent(tools, [("refund", {"amount": 80})], pause=True)

    async def main():
        answers = asyncio.Queue()

        async def resume(config):
            answers.put_nowait(await app.ainvoke(None, config))

        await app.ainvoke(ASK, config)
        working = asyncio.create_task(Worker(app, resume=resume).arun(0.05))
        await asyncio.to_thread(desk.press, "Respond", "Paid by hand.")
        state = await answers.get()
        working.cancel()
        return state["messages"][-2]

    message = asyncio.run(main())
    assert "Paid by hand." in message.text
    assert (message.status, ledger) == ("success", [])


def test_a_call_id_may_come_again_in_a_later_turn(tools, ledger, desk, config):
    app = agent(tools, [("get_balance", {})])
    app.invoke(ASK, config)
    asyncio.run(app.ainvoke(ASK, config))
    assert len(ledger) == len(desk.requests("succeeded")) == 2


class Parcel(BaseModel):
    insured: bool = True


def test_defaults_are_shown_at_any_depth(desk, config):
    def get_quote(parcels: list[Parcel], runtime: ToolRuntime, note: str | None = None) -> str:
        """Quote."""
        return runtime.tool_call_id

    app = agent([get_quote], [("get_quote", {"parcels": [{}]})])
    app.invoke(ASK, config)
    assert desk.only().args == {"parcels": [{"insured": True}], "note": None}
    assert told(app, config) == "call_0"


def test_a_command_carries_the_news_of_an_edit(desk, config):
    def refund(amount: int, runtime: ToolRuntime) -> Command:
        """Refund."""
        return Command(update={"messages": [ToolMessage("Ok.", tool_call_id=runtime.tool_call_id)]})

    app = agent([refund], [("refund", {"amount": 80})])
    result = background(lambda: app.invoke(ASK, config))
    desk.press("Edit", "Amount", "45")
    assert '{"amount":45}' in result()["messages"][-1].text


def test_an_error_message_is_reported_as_a_failure(tools, desk, config):
    def get_order(number: int) -> str:
        """Look up."""
        return "Found."

    app = agent([get_order], [("get_order", {"number": "seven"})])
    assert app.invoke(ASK, config)["messages"][-2].status == "error"
    assert desk.only().status == "failed"


def test_nan_is_refused_and_a_skipped_tool_is_not_asked_about(tools, ledger, desk, config):
    calls = [("refund", {"amount": float("nan")}), ("get_balance", {})]
    app = agent(tools, calls, skip=["get_balance"])
    app.invoke(ASK, config)
    assert "NaN" in told(app, config)
    assert (ledger, desk.requests()) == (["balance"], [])


@pytest.mark.parametrize("build", [agent, graph])
def test_nobody_is_asked_about_a_call_that_cannot_run(build, tools, desk, config):
    async def get_credit() -> str:
        """Look up."""
        return "Plenty."

    app = build(tools, [("get_nothing", {})])
    app.invoke(ASK, config)
    assert "no tool named get_nothing" in told(app, config)
    with pytest.raises(TypeError, match="ainvoke"):
        build([get_credit], [("get_credit", {})]).invoke(ASK, config)
    assert desk.requests() == []
