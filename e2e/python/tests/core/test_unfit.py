"""A function that could not run is refused before anybody is asked."""

import asyncio

import pytest

import gatepost


async def suspending(args):
    return args


def generating(args):
    yield args


async def streaming(args):
    yield args


@pytest.mark.parametrize("method", ["run", "answer"])
@pytest.mark.parametrize("function", [suspending, generating, streaming])
def test_by_the_blocking_client(desk, method, function):
    with pytest.raises(TypeError, match=r"async|generator"):
        getattr(desk.client, method)(gatepost.Call("get_order", {}, run_id=desk.run_id), function)
    assert desk.requests() == []


@pytest.mark.parametrize("method", ["run", "answer"])
def test_by_the_asyncio_client(desk, method):
    call = gatepost.Call("get_order", {}, run_id=desk.run_id)
    with pytest.raises(TypeError, match="generator"):
        asyncio.run(getattr(desk.client.aio, method)(call, streaming))
    assert desk.requests() == []
