"""A call, as the policy and the approvers get to see it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from hashlib import sha256
from typing import Any, TypedDict
from urllib.parse import quote

from ._defaults import require_defaults, with_defaults
from ._json import dumps


class Attachment(TypedDict):
    """Evidence that the card shows as the caller's word. The tool does not receive it."""

    name: str
    text: str


@dataclass(frozen=True)
class Call:
    """A tool call to be decided."""

    tool: str
    """The name that rules match."""
    args: Mapping[str, Any] = field(repr=False)
    _: KW_ONLY
    key: str | None = None
    """The same key finds the same request, which runs once. Without one, each call is new."""
    reason: str | None = None
    """Tells the approvers why the agent wants this."""
    requester: str | None = None
    """The Slack user id or email of the person for whom the agent acts."""
    run_id: str | None = None
    """Groups the requests of one run or thread."""
    server: str | None = None
    """The server that the tool belongs to, for rules to match."""
    schema: Mapping[str, Any] | None = field(default=None, repr=False)
    """The arguments' JSON Schema. It types the Edit form and checks edits."""
    context: Any = field(default=None, repr=False)
    """Any JSON, for rules to read."""
    annotations: Mapping[str, Any] | None = None
    """The tool's MCP annotations, for rules to read."""
    attachments: Sequence[Attachment] | None = field(default=None, repr=False)
    """Evidence for the approvers, such as a plan or a diff: 1 MiB in all."""

    @classmethod
    def from_model(
        cls,
        tool: str,
        args: Mapping[str, Any],
        *,
        run_id: str | None,
        call_id: str | None,
        schema: Mapping[str, Any] | None = None,
    ) -> "Call":
        """Describe a model's tool call, with the defaults that its schema states.

        Models reuse their call ids, so the key is made of the run, the id, the tool and
        the arguments. Without both ids there is no key.
        """
        key = None
        if run_id and call_id:
            # Arguments that do not encode are refused later, when the model can be told.
            try:
                identity = dumps([run_id, call_id, tool, args], sort_keys=True)
            except (TypeError, ValueError):
                identity = "invalid"
            key = f"{quote(run_id, safe='')[:200]}:{sha256(identity.encode()).hexdigest()[:32]}"
        if schema is not None:
            args, schema = with_defaults(args, schema, schema), require_defaults(schema)
        return cls(tool, args, key=key, run_id=run_id, schema=schema)
