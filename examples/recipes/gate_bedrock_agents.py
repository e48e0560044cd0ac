"""Gate a Bedrock agent's functions. Tested with boto3 against a mock, and not run against AWS.

    runtime = boto3.client("bedrock-agent-runtime")
    print(converse(runtime, {"refund": refund}, text, agentId=..., agentAliasId=..., sessionId=...))

The action group must return control, without user confirmation. Bedrock gives each argument as
a string, and so the card shows it and the function gets it.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import gatepost

client = gatepost.Client()

Functions = Mapping[str, Callable[..., object]]


def converse(runtime: Any, functions: Functions, text: str, **session: str) -> str:
    """Send a message, run what the agent asks for once it is approved, and return its reply."""
    if unfit := [name for name, each in functions.items() if inspect.iscoroutinefunction(each)]:
        raise TypeError(f"these functions are async, and boto3 is not: {', '.join(unfit)}")
    turn: dict[str, Any] = {"inputText": text}
    while True:
        events = list(runtime.invoke_agent(**session, **turn)["completion"])
        control = next((e["returnControl"] for e in events if "returnControl" in e), None)
        if control is None:
            return b"".join(e["chunk"]["bytes"] for e in events if "chunk" in e).decode()
        invocation, run_id = control["invocationId"], session["sessionId"]
        results = [
            _result(functions, each["functionInvocationInput"], run_id, f"{invocation}/{index}")
            for index, each in enumerate(control["invocationInputs"])
        ]
        turn = {
            "sessionState": {"invocationId": invocation, "returnControlInvocationResults": results}
        }


def _result(functions: Functions, asked: Any, run_id: str, call_id: str) -> dict[str, Any]:
    name = asked["function"]
    args = {parameter["name"]: parameter["value"] for parameter in asked.get("parameters", [])}
    call = gatepost.Call.from_model(name, args, run_id=run_id, call_id=call_id)
    if name in functions:
        answer = client.answer(call, lambda approved: functions[name](**approved))
    else:
        answer = gatepost.Answer(ok=False, note=f"There is no function named {name}.")
    result = {
        "actionGroup": asked["actionGroup"],
        "function": name,
        "responseBody": {"TEXT": {"body": answer.text}},
    }
    return {"functionResult": result}
