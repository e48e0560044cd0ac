"""Make a risky call wait for a person's approval in Slack.

    @gatepost.gated
    def refund(order: str, amount: Decimal) -> str: ...

Each call asks Gatepost, waits for the decision, claims the request, runs with the
approved arguments and reports how it ended. No error lets the function run.
"""

from ._answer import Answer
from ._call import Attachment, Call
from ._client import AsyncClient, Client
from ._decorator import gated
from ._errors import (
    APIError,
    Cancelled,
    Claimed,
    Expired,
    Failed,
    GatepostError,
    Lapsed,
    NoOutput,
    Pending,
    Rejected,
    Responded,
    StatusError,
    Unknown,
    Unreachable,
)
from ._execution import idempotency_key
from ._request import Comment, Decision, Request, Result

__all__ = [
    "APIError",
    "Answer",
    "AsyncClient",
    "Attachment",
    "Call",
    "Cancelled",
    "Claimed",
    "Client",
    "Comment",
    "Decision",
    "Expired",
    "Failed",
    "GatepostError",
    "Lapsed",
    "NoOutput",
    "Pending",
    "Rejected",
    "Request",
    "Responded",
    "Result",
    "StatusError",
    "Unknown",
    "Unreachable",
    "gated",
    "idempotency_key",
]
