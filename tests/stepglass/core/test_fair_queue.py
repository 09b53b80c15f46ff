import threading

import pytest

from stepglass.core.fair_queue import FairQueue
from stepglass_tools.base.stop import Stop, Stopped


def test_owners_take_turns():
    line, served, threads = FairQueue(), [], []
    greedy, other = object(), object()

    def ask(name, owner, queued):
        with line.turn(owner, lambda ahead: queued.set()):
            served.append(name)

    with line.turn(greedy, print):
        for name, owner in [
            ("greedy 2", greedy),
            ("greedy 3", greedy),
            ("other 1", other),
            ("other 2", other),
        ]:
            queued = threading.Event()
            threads.append(threading.Thread(target=ask, args=(name, owner, queued)))
            threads[-1].start()
            queued.wait()
    for thread in threads:
        thread.join()
    assert served == ["other 1", "greedy 2", "other 2", "greedy 3"]


def test_who_leaves_the_line_holds_up_nobody():
    line, stop, waits = FairQueue(), Stop(), []
    stop.set()
    with line.turn("a", waits.append), pytest.raises(Stopped), line.turn("b", lambda ahead: stop.check()):
        pass
    with line.turn("c", waits.append):
        assert waits == []
