"""The Bedrock Agents recipe with the real boto3, which talks to a mock on loopback."""

import base64
import json
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from gate_bedrock_agents import converse
from support import background


def frame(kind, payload):
    """One message of AWS's event stream."""
    fields = {":message-type": "event", ":event-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack("B", len(name))
        + name.encode()
        + struct.pack(">BH", 7, len(text))
        + text.encode()
        for name, text in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


class Agent(BaseHTTPRequestHandler):
    """Calls the function that the message names, and then repeats what it was told."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "inputText" in request:
            call = {
                "actionGroup": "billing",
                "function": request["inputText"],
                "parameters": [{"name": "amount", "type": "integer", "value": "80"}],
            }
            control = {"invocationId": "1", "invocationInputs": [{"functionInvocationInput": call}]}
            event = frame("returnControl", control)
        else:
            [result] = request["sessionState"]["returnControlInvocationResults"]
            told = result["functionResult"]["responseBody"]["TEXT"]["body"]
            event = frame("chunk", {"bytes": base64.b64encode(told.encode()).decode()})
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.amazon.eventstream")
        self.send_header("Content-Length", str(len(event)))
        self.end_headers()
        self.wfile.write(event)


@pytest.fixture(scope="module")
def runtime():
    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        # Given a key and a region, boto3 looks for neither on the network.
        yield boto3.client(
            "bedrock-agent-runtime",
            endpoint_url=f"http://127.0.0.1:{server.server_port}",
            region_name="us-east-1",
            aws_access_key_id="test",
            aws_secret_access_key="test",
        )
        server.shutdown()


@pytest.fixture
def ledger():
    return []


@pytest.fixture
def say(runtime, desk, ledger):
    def refund(amount):
        ledger.append(amount)
        return f"Refunded {amount}."

    session = {"agentId": "BILLING", "agentAliasId": "LIVE", "sessionId": desk.run_id}
    return lambda text, **more: converse(runtime, {"refund": refund, **more}, text, **session)


@pytest.mark.parametrize(
    ("press", "told", "paid"),
    [
        (["Approve"], "Refunded 80.", ["80"]),
        (["Edit", "amount", "45"], "Refunded 45.", ["45"]),
        (["Reject", "Too much."], "Too much.", []),
    ],
)
def test_the_decision_holds_also_when_the_call_comes_again(say, desk, ledger, press, told, paid):
    reply = background(lambda: say("refund"))
    desk.press(*press)
    assert told in reply()
    assert told in say("refund")
    assert ledger == paid


def test_nobody_is_asked_about_a_call_that_cannot_run(say, desk):
    async def credit(amount):
        return amount

    assert say("credit") == "There is no function named credit."
    with pytest.raises(TypeError, match="async"):
        say("credit", credit=credit)
    assert desk.requests() == []
