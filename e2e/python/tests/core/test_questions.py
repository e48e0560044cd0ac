import asyncio

import pytest
from support import background, eventually

import gatepost


@pytest.mark.parametrize("form", ["sync", "async"])
def test_a_question_is_answered_and_a_failing_handler_ends_no_wait(desk, form):
    heard = []

    def answer(question, request):
        heard.append(question.text)
        if question.text == "Sure?":
            raise RuntimeError("no model")
        return f"{request.tool} answers {question.by}"

    async def answer_later(question, request):
        return answer(question, request)

    async def refund(args):
        return args

    call = gatepost.Call("refund", {"amount": 80}, run_id=desk.run_id)
    if form == "sync":
        client = gatepost.Client(on_question=answer)
        result = background(lambda: client.run(call, dict))
    else:
        client = gatepost.Client(on_question=answer_later)
        result = background(lambda: asyncio.run(client.aio.run(call, refund)))
    desk.press("Question", "Why?")
    eventually(lambda: len(desk.only().comments) == 2)
    desk.press("Question", "Sure?")
    eventually(lambda: len(heard) == 2)
    comments = client.reply(desk.only().id, "Quite.").comments
    assert [each.text for each in comments] == ["Why?", "refund answers U0ANA", "Sure?", "Quite."]
    desk.press("Approve")
    assert result() == {"amount": 80}
    assert heard == ["Why?", "Sure?"]
