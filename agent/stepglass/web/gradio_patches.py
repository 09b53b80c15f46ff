"""Two changes to Gradio, which has no setting for either. Check them whenever its pin moves."""

import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fastapi.concurrency import run_in_threadpool
from gradio import processing_utils
from gradio.blocks import Block
from gradio.state_holder import SessionState

from stepglass.core.errors import Refused
from stepglass.core.settings import Settings
from stepglass.web.http.api import as_error
from stepglass.web.programs.inline_files import download
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.folder import WorkFolder


def patch_gradio(settings: Settings) -> None:
    _cap_downloads(settings)
    _skip_deep_links()


def _skip_deep_links() -> None:
    """For deep links, which we refuse, each new caller makes Gradio describe every component anew: 45 ms."""
    describe_all = SessionState.__init__

    def describe_none(session: SessionState, page: Any) -> None:
        empty: Any = SimpleNamespace(default_config=page.default_config, blocks={})
        describe_all(session, empty)

    SessionState.__init__ = describe_none  # type: ignore[method-assign,assignment]


def _cap_downloads(settings: Settings) -> None:
    """Gradio fetches a file that a caller gives by URL before any handler runs, whatever its size."""

    def to_cache(url: str, cache: str) -> str:
        try:
            name, content = download(url, settings)
        except ToolError as error:
            raise as_error(str(error)) from None
        Path(cache).mkdir(parents=True, exist_ok=True)
        folder = WorkFolder(Path(tempfile.mkdtemp(dir=cache)))
        return str(folder.root / folder.add(name, content))

    async def capped(url: str, cache_dir: str) -> str:
        return await run_in_threadpool(to_cache, url, cache_dir)

    # Setting a name that Gradio no longer calls would leave the download uncapped, without a word.
    caller = Block.async_move_resource_to_block_cache
    if "async_ssrf_protected_download" not in caller.__code__.co_names:
        raise Refused(
            "This version of Gradio would download files of any size. Install that of requirements.txt."
        )
    processing_utils.async_ssrf_protected_download = capped
