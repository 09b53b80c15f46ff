"""Short ways of talking to a conversation in a test."""

import time

from tests.scripted import text_of


def ask(conversation, text="Go.", files=()):
    return list(conversation.follow(conversation.ask(text, files)))


def of(events, kind):
    return [event for event in events if event.type == kind]


def printed(events):
    return "".join(event.text for event in of(events, "output"))


def until(conversation, kind, after=0, where=lambda event: True):
    return next(event for event in conversation.follow(after) if event.type == kind and where(event))


def whole(request):
    return "\n".join(text_of(message) for message in request["messages"])


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def answer_of(value, files):
    """As final_answer(value) gives it, without a worker."""
    from stepglass.loop.answer import Keeper
    from stepglass.sandbox.answer import render

    return Keeper(files).answer(render(value, files.work.root, files.work.root, ()), {})


def cell(conversation, code):
    return list(conversation.follow(conversation.run_cell(code)))
