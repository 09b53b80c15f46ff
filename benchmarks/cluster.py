"""How many visitors one Ray node holds: the speed benchmark's visitors, on one node with PostgreSQL."""

from contextlib import suppress

import psutil

from benchmarks.rig import heading, respond, row, serving, task
from benchmarks.speed import visitors
from tests.scripted import Scripted
from tests.stepglass.runtime.cluster.cluster import postgres, two_nodes


def main() -> None:
    with postgres() as url, two_nodes(head_cpus=0) as (address, _, node), Scripted(respond=respond) as model:

        def megabytes() -> float:
            total = 0
            for process in node.processes():
                with suppress(psutil.Error):
                    total += process.memory_full_info().pss
            return total / 1e6

        with serving(model, ray=address, database_url=url) as served:
            served.ask(task())
            served.megabytes = megabytes
            heading("Visitors at once", "Right", "All done in", "The node's memory")
            row(0, "", "", f"{megabytes():,.0f} MB")
            for count in (50, 100, 200, 250):
                seconds, right, memory, _ = visitors(served, count)
                row(count, right, f"{seconds:.1f} s", f"{memory:,.0f} MB")


if __name__ == "__main__":
    main()
