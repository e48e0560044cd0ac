"""Passes the messages and views on standard input through Slack's Python SDK."""

import json
import logging
import sys

from slack_sdk.models.blocks import Block
from slack_sdk.models.views import View


class Fail(logging.Handler):
    """The SDK only logs a block or an element that it does not know."""

    def emit(self, record):
        sys.exit(record.getMessage())


logging.getLogger("slack_sdk").addHandler(Fail(logging.WARNING))

samples = json.load(sys.stdin)
for blocks in samples["messages"]:
    for block in Block.parse_all(blocks):
        block.to_dict()
for view in samples["views"]:
    View(**view).to_dict()
