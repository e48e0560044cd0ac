import asyncio
import enum
from dataclasses import dataclass
from datetime import date, datetime, timezone
from decimal import Decimal
from pathlib import Path
from typing import Literal, TypedDict
from uuid import UUID

import pytest
from pydantic import BaseModel
from support import background

import gatepost


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Line:
    price: Decimal
    due: date | None = None


class Address(BaseModel):
    city: str
    fee: Decimal


class Row(TypedDict):
    total: Decimal


VALUES = [
    (Decimal, Decimal("12.50")),
    (float, 0.1),
    (int, 10**40),
    (Speed, Speed.FAST),
    (Literal["a", 2], 2),
    (datetime, datetime(2031, 2, 3, 4, 5, tzinfo=timezone.utc)),
    (UUID, UUID(int=7)),
    (Path, Path("a/b")),
    (tuple[int, str], (1, "a")),
    (set[str], {"a"}),
    (list[Line], [Line(Decimal("1.10"), date(2031, 2, 3))]),
    (dict[str, Decimal | None], {"a": Decimal("2.0"), "b": None}),
    (Address, Address(city="Oslo", fee=Decimal("0.50"))),
    (Row, {"total": Decimal("3.30")}),
]


@pytest.mark.parametrize("hinted", [True, False])
@pytest.mark.parametrize(("hint", "value"), VALUES)
def test_arguments_come_back_as_they_were(hint, value, hinted):
    def get_same(value):
        return value

    get_same.__annotations__ = {"value": hint if hinted else "OnlyForTheTypeChecker"}
    assert repr(gatepost.gated(get_same)(value)) == repr(value)


def test_defaults_are_shown_and_omitted_arguments_are_not(desk):
    connection = object()

    class Shop:
        @gatepost.gated(omit=["db"], run_id=desk.run_id)
        def get_order(self, db, order, /, *tags, speed=Speed.SLOW, **extra):
            return db is connection and (order, tags, speed, extra) == (
                7,
                ("a",),
                Speed.SLOW,
                {"x": 1},
            )

    assert Shop().get_order(connection, 7, "a", x=1)
    assert desk.only().args == {"order": 7, "tags": ["a"], "speed": "slow", "extra": {"x": 1}}


def test_an_edit_arrives_in_the_hinted_types(desk):
    @gatepost.gated(run_id=desk.run_id)
    async def refund(amount: Decimal, due: date, note: str | None = None):
        return amount, due, note

    result = background(lambda: asyncio.run(refund(Decimal(80), date(2031, 1, 1))))
    desk.press("Edit", "amount", "45.10", "due", "2031-02-03")
    assert repr(result()) == repr((Decimal("45.10"), date(2031, 2, 3), None))


def test_an_edit_that_does_not_fit_fails_the_request(desk):
    @gatepost.gated(run_id=desk.run_id)
    def refund(rate: float):
        pytest.fail("the function ran")

    result = background(lambda: refund(0.5))
    desk.press("Edit", "rate", "0.10000000000000000000001")
    with pytest.raises(TypeError, match="rate does not fit float"):
        result()
    assert desk.only().status == "failed"


@pytest.mark.parametrize("amount", [1.5, True, "80", None])
def test_a_call_that_could_never_run_asks_nobody(desk, amount):
    @gatepost.gated(run_id=desk.run_id)
    def refund(amount: int):
        pytest.fail("the function ran")

    with pytest.raises(TypeError, match="amount"):
        refund(amount)
    assert desk.requests() == []


def test_a_stored_result_has_the_return_type(desk):
    prices = [Decimal("1.10")]

    @gatepost.gated(key=lambda args: f"{desk.run_id}-{args['order']}")
    def get_line(order: str) -> Line:
        return Line(prices.pop())

    assert repr(get_line("A")) == repr(get_line("A")) == repr(Line(Decimal("1.10")))


def test_misuse_is_refused_at_once():
    def stream():
        yield

    with pytest.raises(TypeError, match="generator"):
        gatepost.gated(stream)
    with pytest.raises(TypeError, match="key must be a function"):
        gatepost.gated(key="same")
    with pytest.raises(ValueError, match="needs a key"):
        gatepost.gated(wait=False)
    with pytest.raises(ValueError, match="omit"):
        gatepost.gated(omit=["typo"])(lambda db: db)


def test_attachments_reach_the_service(desk, relay):
    @gatepost.gated(
        run_id=desk.run_id,
        attachments=lambda args: [{"name": "order", "text": args["order"]}],
        client=gatepost.Client(relay.url),
    )
    def refund(order: str) -> str:
        return "done"

    result = background(lambda: refund("A-1"))
    desk.press("Approve")
    assert result() == "done"
    assert b'[{"name":"order","text":"A-1"}]' in relay.seen[0][2].replace(b" ", b"")
