import asyncio

import pytest
from agents import Agent, Runner, WebSearchTool, function_tool
from openai_model import ScriptedModel
from support import background

from gatepost.openai_agents import gate, resume


def agent_with(tool, arguments):
    return Agent("billing", model=ScriptedModel(tool.name, arguments), tools=[tool])


def run(agent, given="Go."):
    return asyncio.run(Runner.run(agent, given))


@function_tool
def refund(amount: float, currency: str = "EUR") -> str:
    return f"Refunded {amount} {currency}."


def test_a_waiting_tool_shows_defaults_and_tells_of_a_response(desk):
    result = background(lambda: run(agent_with(gate(refund, run_id=desk.run_id), '{"amount": 8}')))
    assert desk.pending().args == {"amount": 8, "currency": "EUR"}
    desk.press("Respond", "Paid by hand.")
    assert "Paid by hand." in result().final_output


def test_resuming_early_approves_nothing(desk):
    agent = agent_with(gate(refund, run_id=lambda _: desk.run_id, pause=True), '{"amount": 12.50}')
    state = resume(run(agent).to_state())
    result = background(lambda: run(agent, state))
    desk.press("Reject", "Too late.")
    assert "Too late." in result().final_output
    assert desk.only().status == "rejected"


def test_an_edit_that_the_framework_would_round_does_not_run(desk):
    result = background(lambda: run(agent_with(gate(refund, run_id=desk.run_id), '{"amount": 8}')))
    desk.press("Edit", "Amount", "0.10000000000000000000001")
    assert "would round" in result().final_output


@pytest.mark.parametrize("arguments", ['{"amount": ', '{"amount": NaN}', "[]"])
def test_bad_arguments_trouble_nobody(desk, arguments):
    result = run(agent_with(gate(refund, run_id=desk.run_id, pause=True), arguments))
    assert "did not run" in result.final_output
    assert desk.requests() == []


def test_an_error_is_reported_as_a_failure(desk):
    @function_tool(failure_error_function=lambda _, error: f"Sorry: {error}")
    def get_order() -> str:
        raise LookupError("no such order")

    result = run(agent_with(gate(get_order, run_id=desk.run_id), "{}"))
    assert "Sorry: no such order" in result.final_output
    assert desk.only().status == "failed"


def test_a_timeout_is_not_reported_as_a_failure(desk):
    @function_tool(timeout=0.01)
    async def get_stuck() -> str:
        await asyncio.Event().wait()

    assert "Nobody knows" in run(agent_with(gate(get_stuck, run_id=desk.run_id), "{}")).final_output
    assert desk.only().result is None


def test_misuse_is_refused_at_once():
    with pytest.raises(TypeError, match="FunctionTool"):
        gate(WebSearchTool())
    with pytest.raises(ValueError, match="run_id"):
        gate(refund, pause=True)
