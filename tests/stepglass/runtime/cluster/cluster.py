"""A real two-node Ray cluster and a real PostgreSQL, on loopback only."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.serving import SOURCES, free_port


@contextmanager
def postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        as_user = {"user": user, "cwd": folder, "check": True, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [found, "-D", "db", "-U", "stepglass", "-A", "trust", "-E", "UTF8", "--no-locale"], **as_user
        )
        control, port = [Path(found).resolve().with_name("pg_ctl"), "-D", "db", "-w"], free_port()
        subprocess.run(
            [*control, "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start"], **as_user
        )
        try:
            yield f"postgresql://stepglass@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **as_user)


class RayNode:
    def __init__(self, cluster, **options):
        self.node = cluster.add_node(object_store_memory=10**8, node_ip_address="127.0.0.1", **options)

    def processes(self):
        found = []
        for started in self.node.all_processes.values():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(started[0].process.pid)
                found += [process, *process.children(recursive=True)]
        return found

    def holds(self, pid):
        return pid in [process.pid for process in self.processes()]

    def kill(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def two_nodes(head_cpus=1):
    """Gives the address, the head and the other node. Ray must not have been imported yet."""
    with (
        tempfile.TemporaryDirectory(prefix="r", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Even with usage statistics off, a head without this file asks the clouds' metadata addresses.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        for name, value in {
            "HOME": home,
            "RAY_TMPDIR": home,
            "PYTHONPATH": SOURCES,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray swaps 127.0.0.1 for the outside address
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_health_check_period_ms": "1000",
        }.items():
            patch.setenv(name, value)
        import ray
        from ray.cluster_utils import Cluster

        cluster, nodes = Cluster(), []
        try:
            nodes.append(RayNode(cluster, num_cpus=head_cpus, include_dashboard=False))
            nodes.append(RayNode(cluster, num_cpus=1))
            yield cluster.address, *nodes
        finally:
            ray.shutdown()
            for node in nodes:
                node.kill()
