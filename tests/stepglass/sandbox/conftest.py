import functools

import pytest

from stepglass.core.limits import Limits
from stepglass.sandbox.manager import SandboxManager
from tests.stepglass.sandbox.driver import Driver

# Small enough to pass quickly, and roomy enough for ordinary tests.
LIMITS = {
    "memory_mb": 600,
    "disk_mb": 20,
    "threads": 24,
    "output_mb": 2,
    "value_mb": 64,
    "saved_value_mb": 30,
}


@pytest.fixture(scope="package")
def host_with():
    hosts = []

    @functools.cache
    def make(**limits):
        hosts.append(SandboxManager(Limits(**LIMITS | limits), public=False))
        return hosts[-1]

    yield make
    for host in hosts:
        host.close()


@pytest.fixture
def host(host_with):
    host = host_with()
    if host.mode == "monty":
        pytest.skip(host.reason)
    return host


@pytest.fixture
def drive(tmp_path):
    drivers = []

    def make(host, name="main"):
        drivers.append(Driver(host, tmp_path / name))
        return drivers[-1]

    yield make
    for driver in drivers:
        driver.sandbox.release()


@pytest.fixture
def box(host, drive):
    return drive(host)


@pytest.fixture
def monty(host_with, drive):
    return drive(host_with(sandbox="monty"))


@pytest.fixture(params=["box", "monty"])
def either(request):
    return request.getfixturevalue(request.param)
