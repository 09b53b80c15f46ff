"""The patches of dependencies that docs/architecture.md lists fail loudly, and stay in their place."""

import httpcore
import httpx
import pytest

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.models.contract import ModelChoice
from stepglass_tools.net import network
from tests.stepglass.models.conftest import KEY, Asking
from tests.stepglass.models.providers import Providers
from tests.talk import eventually


@pytest.mark.parametrize("still_set", [False, True])
def test_the_app_does_not_start_where_httpcore_would_pass_the_address_guard(make_app, monkeypatch, still_set):
    """As after an upstream rename: the attribute is gone, or is there and no longer read."""
    backend = httpcore.SyncBackend()
    create, handle = httpcore.ConnectionPool.__init__, httpcore.ConnectionPool.handle_request

    def renamed(pool, *args, **kwargs):
        create(pool, *args, **kwargs)
        if not still_set:
            del pool._network_backend

    def unguarded(pool, request):
        pool._network_backend = backend
        return handle(pool, request)

    monkeypatch.setattr(httpcore.ConnectionPool, "__init__", renamed)
    monkeypatch.setattr(httpcore.ConnectionPool, "handle_request", unguarded)
    network.check_guard.cache_clear()
    with pytest.raises(Refused, match="bypass the address guard"):
        make_app()


def test_the_server_does_not_start_where_gradio_would_download_uncapped(monkeypatch):
    from gradio.blocks import Block

    from stepglass.web.gradio_patches import patch_gradio

    monkeypatch.setattr(Block, "async_move_resource_to_block_cache", lambda block, url: block.renamed(url))
    with pytest.raises(Refused, match="files of any size"):
        patch_gradio(Settings())


@pytest.mark.parametrize("id", ["azure/deployment", "anthropic/claude-sonnet-4-6"])
def test_a_users_own_litellm_calls_keep_their_client_and_callbacks(id, monkeypatch):
    from stepglass.models.hosted import connections
    from stepglass.models.hosted.litellm_patches import litellm

    theirs, ours, logged = [], [], []
    send = connections._RoutingClient.send
    monkeypatch.setattr(connections._RoutingClient, "send", lambda *a, **k: ours.append(1) or send(*a, **k))
    monkeypatch.setattr(litellm, "client_session", httpx.Client(event_hooks={"request": [theirs.append]}))
    with Providers() as server:
        server.say("One.", "Two.", "Three.")
        ask = Asking(ModelChoice(id, server.root, KEY))
        assert ask().text == "One."
        stream = litellm.completion(
            id,
            [{"role": "user", "content": "Hello"}],
            api_base=server.root,
            api_key=KEY,
            stream=True,
            success_callback=[lambda *_: logged.append(1)],
        )
        assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "Two."
        eventually(lambda: logged, 10)
        assert ask().text == "Three."
    assert (len(ours), len(theirs)) == (2, 1 if id.startswith("azure") else 0)
