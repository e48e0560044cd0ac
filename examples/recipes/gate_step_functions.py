"""Gate a Step Functions task, as a Lambda function. Not run against AWS.

The function raises while the request is open, and the state machine in
gate_step_functions.asl.json does the waiting. Let its retries outlast the rule's timeout.
A task token would make a poor key, since it can change between attempts.
"""

from typing import Any

import gatepost


@gatepost.gated(
    key=lambda args: f"{args['execution']}/{args['order']}",
    omit=["execution"],
    wait=False,
    timeout=10,  # keep it below the Lambda's own
)
def refund(execution: str, order: str, cents: int) -> dict[str, Any]:
    """Stand for your own action."""
    return {"order": order, "refunded": cents, "receipt": gatepost.idempotency_key()}


def handler(event: dict[str, Any], _context: object) -> dict[str, Any]:
    """Run the task. Step Functions knows an error by the name of its class."""
    return refund(**event)
