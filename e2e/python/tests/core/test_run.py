import asyncio
import pickle
from decimal import Decimal

import pytest
from support import background, eventually

import gatepost


def never(_):
    pytest.fail("the function ran")


def test_an_allowed_call_takes_two_round_trips(run, relay, desk):
    assert run("get_key", {}, lambda _: gatepost.idempotency_key()) == desk.only().id
    assert relay.steps() == ["requests", "result"]
    assert gatepost.idempotency_key() is None


def test_a_requester_that_an_api_key_names_is_not_verified(relay, desk):
    client = gatepost.Client(relay.url, requester="U0CY")
    client.run(gatepost.Call("get_key", {}, run_id=desk.run_id), lambda _: None)
    assert (desk.only().requester, desk.only().requester_verified) == ("U0CY", False)


def test_a_finished_key_gives_its_stored_result(run):
    assert run("get_total", {}, lambda _: {"total": 2**70}) == {"total": 2**70}
    assert run("get_total", {}, never) == {"total": 2**70}
    with pytest.raises(gatepost.APIError) as refusal:
        run("get_total", {"other": 1}, never)
    assert refusal.value.code == "key_reused"


def test_numbers_keep_their_digits(run, desk):
    args = {"id": 2**53 + 1, "price": Decimal("0.10000000000000000000010"), "rate": 0.1}
    assert repr(run("get_echo", args, lambda approved: approved)) == repr(args)
    assert str(desk.only().result.output["price"]) == "0.10000000000000000000010"


@pytest.mark.parametrize(
    "bad", [float("nan"), Decimal("Infinity"), {1: 2}, b"x", "\ud800"], ids=ascii
)
def test_what_json_cannot_hold_is_refused_before_asking(run, relay, bad):
    with pytest.raises((TypeError, ValueError), match=r"args\.value"):
        run("get_echo", {"value": bad}, never)
    assert relay.seen == []


@pytest.mark.parametrize("output", [lambda: object(), lambda: "x" * 2**21])
def test_an_output_that_cannot_be_kept_is_still_returned(run, desk, output):
    value = output()
    assert run("get_odd", {}, lambda _: value) is value
    assert desk.only().status == "succeeded"
    with pytest.raises(gatepost.NoOutput):
        run("get_odd", {}, never)


def test_an_error_is_reported_and_not_tried_again(run):
    with pytest.raises(ZeroDivisionError):
        run("get_ratio", {}, lambda _: 1 / 0)
    with pytest.raises(gatepost.Failed, match="ZeroDivisionError"):
        run("get_ratio", {}, never)


def test_policy_can_deny(run):
    with pytest.raises(gatepost.Rejected) as rejected:
        run("drop_table", {}, never)
    assert pickle.loads(pickle.dumps(rejected.value)).request.decision.by == ["policy"]


def test_a_person_can_respond(run, desk):
    result = background(lambda: run("refund", {"amount": 80}, never))
    desk.press("Respond", "Already paid by hand.")
    with pytest.raises(gatepost.Responded, match="Already paid by hand"):
        result()


@pytest.mark.parametrize("options", [{"wait": False}, {"timeout": 0.5}])
def test_a_pending_call_continues_later(run, desk, options):
    with pytest.raises(gatepost.Pending) as pending:
        run("refund", {"amount": 80}, never, **options)
    desk.press("Edit", "amount", "45", on=pending.value.request)
    assert run("refund", {"amount": 80}, lambda args: args["amount"]) == 45


def test_a_call_without_a_key_is_withdrawn_at_its_timeout(run, desk):
    with pytest.raises(gatepost.Cancelled):
        run("refund", {}, never, key=None, timeout=0.5)
    assert desk.only().status == "cancelled"


def test_a_cancelled_task_withdraws_a_call_without_a_key(desk, relay):
    async def give_up():
        call = gatepost.Call("refund", {}, run_id=desk.run_id)
        task = asyncio.create_task(gatepost.Client(relay.url).aio.run(call, never))
        await asyncio.to_thread(eventually, lambda: "get" in relay.steps())
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(give_up())
    assert desk.only().status == "cancelled"


def test_the_blocking_client_fails_a_function_that_turns_out_async(desk):
    async def lookup(_):
        pytest.fail("the function ran")

    with pytest.raises(TypeError, match="aio"):
        desk.client.run(gatepost.Call("get_it", {}, run_id=desk.run_id), lambda a: lookup(a))
    assert desk.only().status == "failed"


def test_a_list_has_every_page(desk):
    for n in range(101):
        desk.client.ask(gatepost.Call("get_n", {"n": n}, run_id=desk.run_id))
    assert sorted(request.args["n"] for request in desk.requests()) == list(range(101))


def test_keys_tell_runs_and_arguments_apart():
    def key(run_id, **args):
        return gatepost.Call.from_model("refund", args, run_id=run_id, call_id="call_0").key

    assert key("a", x=1, y=2) == key("a", y=2, x=1)
    assert len({key("a", x=1), key("b", x=1), key("a", x=2)}) == 3
    assert key("thread-7").startswith("thread-7:")
    assert len(key("é\n" * 200).encode()) <= 255
    assert key(None) is None
