"""A request, as the service describes it."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Decision:
    """How a request stopped being pending."""

    type: str
    """One of approve, edit, reject, respond, expire, cancel and settle."""
    by: list[str]
    """Slack user ids, or "policy". Empty if the clock or the agent decided."""
    at: datetime
    message: str | None
    """The reason, or the response."""
    args: dict[str, Any] | None = field(repr=False)
    """The edited arguments."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """How a call ended."""

    ok: bool
    output: Any = field(repr=False)
    settled_by: str | None
    """The Slack user who said so, when the execution could not."""


@dataclass(frozen=True, kw_only=True)
class Comment:
    """Something written under a request's card. It decides nothing."""

    by: str
    """A Slack user id, or "agent:NAME"."""
    at: datetime
    text: str = field(repr=False)
    question: str | None
    """One of new, read and answered, if a person wrote this to the agent."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """A call on its way through the gate. In its JSON, a fraction is a Decimal."""

    id: str
    status: str
    tool: str
    args: dict[str, Any] = field(repr=False)
    """What the agent proposed, which is not what runs after an edit."""
    run_id: str | None
    context: Any = field(repr=False)
    requester: str | None
    """The person for whom the agent acts."""
    requester_verified: bool
    """The requester came from Slack, a personal key or an OIDC token, and not from the agent."""
    rule: str
    decision: Decision | None
    result: Result | None
    comments: list[Comment] = field(default_factory=list)
    """What approvers and the agent wrote under the card, oldest first."""
    note: str | None
    """Why Gatepost itself cancelled the request or marked it unknown."""
    delivery_error: str | None
    """Why Slack will not take the card. Gatepost keeps trying."""
    permalink: str | None
    created_at: datetime
    expires_at: datetime | None


def read_request(body: Any) -> Request:
    """Read a request from its decoded JSON."""
    decision, result = body["decision"], body["result"]
    return Request(
        id=body["id"],
        status=body["status"],
        tool=body["tool"],
        args=body["args"],
        run_id=body["run_id"],
        context=body["context"],
        requester=body.get("requester"),
        requester_verified=body.get("requester_verified", False),
        rule=body["rule"],
        decision=_read_decision(decision) if decision else None,
        result=_read_result(result) if result else None,
        comments=[_read_comment(each) for each in body.get("comments", [])],
        note=body["note"],
        delivery_error=body["delivery_error"],
        permalink=body["permalink"],
        created_at=_read_time(body["created_at"]),
        expires_at=_read_time(body["expires_at"]) if body["expires_at"] else None,
    )


def _read_decision(body: Any) -> Decision:
    return Decision(
        type=body["type"],
        by=body["by"],
        at=_read_time(body["at"]),
        message=body.get("message"),
        args=body.get("args"),
    )


def _read_comment(body: Any) -> Comment:
    return Comment(
        by=body["by"], at=_read_time(body["at"]), text=body["text"], question=body.get("question")
    )


def _read_result(body: Any) -> Result:
    return Result(ok=body["ok"], output=body["output"], settled_by=body.get("settled_by"))


def _read_time(text: str) -> datetime:
    # Python 3.10 reads neither a Z nor a fraction of just any length.
    text = re.sub(r"\.(\d+)", lambda fraction: f".{fraction[1]:0<6.6}", text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
