import pytest

from stepglass.core.limits import Limits
from stepglass.sandbox.manager import SandboxManager
from stepglass_tools.base.context import ToolContext, using
from stepglass_tools.base.folder import WorkFolder
from stepglass_tools.base.options import ToolOptions
from stepglass_tools.base.stop import Stop
from tests.stepglass_tools.website import Site


@pytest.fixture(scope="session")
def tool_host():
    host = SandboxManager(Limits(), public=False)
    yield host
    host.close()


@pytest.fixture
def shown():
    """The progress lines of the test's tool calls."""
    return []


@pytest.fixture
def tool_context(tool_host, tmp_path, shown):
    def ask(prompt, pictures):
        pytest.fail("This test has no model.")

    (tmp_path / "work").mkdir()
    options = ToolOptions(allow_hosts="127.0.0.1")
    context = ToolContext(
        WorkFolder(tmp_path / "work"), options, Stop(), shown.append, tool_host.isolate, ask
    )
    with using(context):
        yield context


@pytest.fixture
def site():
    with Site() as server:
        yield server
