from concurrent.futures import ThreadPoolExecutor

import pytest

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.access.visitor import Visitor
from tests.scripted import Say, code
from tests.talk import eventually

ANN, BOB, FAR = Visitor("a", "browser:ann"), Visitor("a", "browser:bob"), Visitor("b", "browser:far")


def run(policy, visitor, model=""):
    with policy.admitting(visitor, model) as access:
        chat = policy.app.create(visitor.owner)
        list(chat.follow(chat.ask("Go.", access=access)))
    return chat


@pytest.mark.parametrize(
    ("limit", "refused", "admitted", "says"),
    [
        ({"visitor_runs": 1}, ANN, BOB, "You have reached"),
        ({"address_runs": 1}, BOB, FAR, "Your network has reached"),
        ({"daily_runs": 1}, FAR, Visitor("b", "browser:host", is_host=True), "budget for the day"),
        ({"daily_tokens": 9000}, FAR, Visitor("b", "browser:host", is_host=True), "budget for the day"),
    ],
)
def test_quotas_outlast_deleting_and_restarting(make_app, model, limit, refused, admitted, says):
    usage = {"prompt_tokens": 9000, "completion_tokens": 5}
    model.respond = lambda _: Say(code("final_answer(1)"), usage=usage)
    policy = AccessPolicy(make_app(public=True, **limit))
    policy.app.delete(run(policy, ANN).id)
    policy = AccessPolicy(make_app(public=True, **limit))
    with pytest.raises(Refused, match=says):
        run(policy, refused)
    run(policy, admitted)
    run(AccessPolicy(make_app(**limit)), refused)  # no quota where the app is private
    assert len(model.requests) == 3


def test_a_refused_run_costs_no_quota(make_app, model):
    model.respond = lambda _: code("final_answer(1)")
    policy = AccessPolicy(make_app(public=True, visitor_runs=1))
    with pytest.raises(Refused, match="empty"), policy.admitting(ANN, ""):
        policy.app.create(ANN.owner).ask("")
    assert run(policy, ANN).feed.events[-1].text == "1"


def test_disk_is_capped_for_each_visitor_and_address(make_app, model):
    model.respond = lambda _: code("open('big', 'wb').write(bytes(2**21))\nfinal_answer(1)")
    policy = AccessPolicy(make_app(public=True, visitor_disk_mb=2))
    run(policy, ANN).release_worker(), run(policy, BOB).release_worker()
    with pytest.raises(Refused, match="Your files would take over 2 MB"):
        run(policy, ANN)
    with pytest.raises(Refused, match="Your network's files would take over 6 MB"):
        run(policy, Visitor("a", "browser:new cookie"))
    run(policy, FAR)


def test_guests_leave_the_disks_reserve_free(make_app):
    policy = AccessPolicy(make_app(public=True, free_disk_mb=2**40))
    with pytest.raises(Refused, match="disk is nearly full"):
        run(policy, ANN)
    run(policy, Visitor("b", "browser:host", is_host=True))


def test_messages_at_once_cannot_count_on_the_same_room(make_app, tmp_path):
    policy = AccessPolicy(make_app(public=True, visitor_disk_mb=3))
    (file := tmp_path / "big").write_bytes(bytes(2**21))
    with (
        policy.admitting(ANN, "", [file]),
        pytest.raises(Refused, match="over 3 MB"),
        policy.admitting(ANN, "", [file]),
    ):
        pass
    with policy.admitting(ANN, "", [file]):
        pass


def test_a_key_serves_one_visitor_and_one_provider(make_app):
    policy = AccessPolicy(make_app())
    policy.keep_key(ANN, "openai/a", Access("anns-key"))
    assert policy.access(ANN, "openai/b").api_key == "anns-key"
    assert not policy.access(ANN, "anthropic/b").own and not policy.access(BOB, "openai/a").own


def test_an_address_with_many_writes_waiting_holds_up_no_other(make_app):
    policy = AccessPolicy(app := make_app(public=True))
    written = []

    def write(visitor):
        with policy.admitting(visitor, ""), app.store.transaction():
            written.append(visitor)

    with ThreadPoolExecutor(6) as pool, app.store.transaction():
        for number, visitor in enumerate([ANN, BOB, ANN, BOB, ANN, FAR], 2):
            pool.submit(write, visitor)
            eventually(lambda number=number: len(app.store._queue._places) == number)
    assert written == [ANN, FAR, BOB, ANN, BOB, ANN]
