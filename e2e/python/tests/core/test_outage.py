import asyncio
import socket

import pytest
from support import LOSE_REPLY, background, eventually, problem

import gatepost


def never(_):
    pytest.fail("the function ran")


def test_each_step_is_repeated_unchanged(run, relay, desk):
    relay.fail(
        requests=[problem(429, "too_many"), problem(503, "unavailable"), LOSE_REPLY],
        get=[(502, {}, "Bad Gateway")],
        claim=[problem(409, "frozen"), LOSE_REPLY],
        result=[LOSE_REPLY],
    )
    runs = []
    result = background(lambda: run("refund", {"amount": 80}, runs.append, key=None))
    eventually(lambda: "get" in relay.steps())
    desk.press("Approve")
    result()
    assert runs == [{"amount": 80}]
    assert desk.only().status == "succeeded"
    for step, attempts in {"requests": 4, "claim": 3, "result": 2}.items():
        sent = [message for message in relay.seen if message[0] == step]
        assert sent == [sent[0]] * attempts


def test_a_wait_outlasts_a_restart(desk):
    call = gatepost.Call("refund", {}, run_id=desk.run_id)
    result = background(lambda: desk.client.run(call, lambda _: "done"))
    desk.pending()
    desk.restart_service()
    desk.press("Approve")
    assert result() == "done"


def test_a_service_that_was_never_reached_is_not_waited_for():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = gatepost.Client(f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(gatepost.Unreachable, match="GATEPOST_URL"):
            client.run(gatepost.Call("get_it", {}), never)


def test_a_timeout_ends_an_outage(run, relay):
    relay.fault = lambda _: problem(503, "unavailable")
    with pytest.raises(gatepost.APIError, match="503"):
        run("get_it", {}, never, timeout=0.3)


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        ((307, {"Location": "/elsewhere"}, ""), "redirects"),
        ((200, {}, "<h1>Sign in</h1>"), "not Gatepost's"),
        ((200, {}, '{"status": "running", "claim": {}}'), "not Gatepost's"),
    ],
)
def test_a_strange_answer_runs_nothing(run, relay, answer, text):
    relay.fail(requests=[answer])
    with pytest.raises(gatepost.APIError, match=text):
        run("get_it", {}, never)
    assert relay.steps() == ["requests"]


def test_a_wrong_key_is_refused_and_never_shown():
    with pytest.raises(gatepost.APIError, match="unauthorized") as refusal:
        gatepost.Client(api_key="not-the-secret").run(gatepost.Call("get_it", {}), never)
    assert "not-the-secret" not in repr(refusal.value)


@pytest.mark.parametrize("url", ["127.0.0.1:1", "http://a:b@127.0.0.1:1", "http://127.0.0.1:1?x"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(ValueError, match="GATEPOST_URL"):
        gatepost.Client(url)


def test_heartbeats_go_on_while_the_function_blocks(run, relay, desk):
    def outlast_the_lease(_):
        eventually(lambda: relay.steps().count("claim") >= 5)
        return desk.only().status

    relay.fail(claim=[(403, {}, "a proxy's whim")])
    assert run("slow_job", {}, outlast_the_lease) == "running"
    assert desk.only().status == "succeeded"


def test_a_function_that_cannot_tell_leaves_it_to_a_person(run, relay, desk):
    def time_out(_):
        raise gatepost.Unknown("The bank timed out.")

    with pytest.raises(gatepost.Unknown, match="The bank timed out"):
        run("slow_job", {}, time_out)
    assert desk.only().status == "unknown"
    assert "abandon" in relay.steps()
    assert "result" not in relay.steps()


def test_a_cancelled_function_is_unknown_at_once(relay, desk):
    async def cancel_midway():
        task = asyncio.current_task()

        async def hang(_):
            task.cancel()
            await asyncio.Event().wait()

        call = gatepost.Call("slow_job", {}, run_id=desk.run_id)
        await gatepost.Client(relay.url).aio.run(call, hang)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel_midway())
    assert desk.only().status == "unknown"
    assert "abandon" in relay.steps()


def test_a_lost_lease_cancels_an_async_function(relay, desk):
    relay.fault = lambda step: problem(503, "unavailable") if step == "claim" else None
    call = gatepost.Call("slow_job", {}, run_id=desk.run_id)
    with pytest.raises(gatepost.Unknown, match="lease"):
        asyncio.run(gatepost.Client(relay.url).aio.run(call, lambda _: asyncio.Event().wait()))
    assert "result" not in relay.steps()


def test_success_after_a_lost_lease_is_still_reported(relay, desk):
    relay.fault = lambda step: problem(503, "unavailable") if step == "claim" else None
    call = gatepost.Call("slow_job", {}, run_id=desk.run_id)
    gatepost.Client(relay.url).run(
        call, lambda _: len(eventually(lambda: desk.requests("unknown")))
    )
    assert desk.only().status == "succeeded"


def test_a_refused_report_is_logged_and_not_raised(run, relay, caplog):
    relay.fail(result=[problem(401, "unauthorized")])
    assert run("get_it", {"card": "4242"}, lambda _: "done") == "done"
    assert "must settle" in caplog.text
