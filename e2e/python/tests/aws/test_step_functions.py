"""The Step Functions recipe: its handler, and where its state machine sends each error."""

import json
from pathlib import Path

import pytest
from gate_step_functions import __file__ as recipe
from gate_step_functions import handler

import gatepost

STATES = json.loads(Path(recipe).with_suffix(".asl.json").read_text())["States"]
TASK = STATES["Refund"]


def after(error):
    """Step Functions takes the first retrier that names the error's class, or the first catcher."""
    for rule in TASK["Retry"] + TASK["Catch"]:
        if {error.__name__, "States.ALL"} & set(rule["ErrorEquals"]):
            return rule.get("Next", "retry")
    return None


def kinds_of(error):
    return [kind for sub in error.__subclasses__() for kind in kinds_of(sub)] or [error]


def test_every_outcome_has_its_way():
    assert {error.__name__: after(error) for error in kinds_of(gatepost.GatepostError)} == {
        **dict.fromkeys(["Pending", "Claimed", "Unreachable", "APIError"], "retry"),
        **dict.fromkeys(["Rejected", "Responded", "Expired", "Lapsed", "Cancelled"], "NotRefunded"),
        "NoOutput": "Refunded",
        "Failed": "RefundFailed",
        "Unknown": "NeedsAPerson",
    }
    # The last catcher also takes the action's own errors, and retries that have run out.
    assert TASK["Catch"][-1]["ErrorEquals"] == ["States.ALL"]
    assert {rule["Next"] for rule in [TASK, *TASK["Catch"]]} == STATES.keys() - {"Refund"}


@pytest.fixture
def event(desk):
    return {"execution": desk.run_id, "order": "A-1042", "cents": 8000}


def pending(event):
    with pytest.raises(gatepost.Pending) as raised:
        handler(event, None)
    return raised.value.request


def test_a_step_is_retried_until_it_is_decided(desk, event):
    request = pending(event)
    desk.press("Edit", "cents", "4500", on=request)
    expected = {"order": "A-1042", "refunded": 4500, "receipt": request.id}
    assert [handler(event, None) for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("button", ["Reject", "Respond"])
def test_a_refusal_is_caught(desk, event, button):
    desk.press(button, "Offer a voucher.", on=pending(event))
    with pytest.raises(gatepost.StatusError, match="Offer a voucher") as raised:
        handler(event, None)
    assert after(raised.type) == "NotRefunded"
