"""What takes long to work out from a model's weights, kept on the disk for the next start."""

import logging
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from stepglass.core.blobs import digest

Tensors = dict[str, Any]
LEAVE_FREE = 5e9  # bytes of the disk; the user's files need them more
logger = logging.getLogger(__name__)


class SavedTensors:
    def __init__(self, model: Path) -> None:
        name = digest([bytes(model.resolve())])
        self._folder = Path(constants.HF_ASSETS_CACHE, "stepglass", name)
        files = [
            (file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(model.iterdir())
        ]
        code = digest(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
        self._made_with = [files, code, torch.__version__, transformers.__version__]

    def get(self, name: str, source: object, make: Callable[[], Tensors]) -> Tensors:
        """From the disk, if they are whole and were made from this `source`, by this code."""
        path = self._folder / f"{name}.safetensors"
        with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            if file.metadata() == self._seal(tensors, source):
                return tensors
        tensors = make()
        part = path.with_suffix(f".{secrets.token_hex(4)}")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self._folder).free > LEAVE_FREE:
                save_file(tensors, part, self._seal(tensors, source))
                part.replace(path)
        except (OSError, SafetensorError) as error:  # which costs the next start some time, and no more
            logger.debug("%s was not saved: %s", path, error)
            with suppress(OSError):
                part.unlink()
        return tensors

    def _seal(self, tensors: Tensors, source: object) -> dict[str, str]:
        contents = (tensors[key].view(torch.uint8).numpy().data for key in sorted(tensors))
        return {"source": digest([repr([self._made_with, source]).encode()]), "contents": digest(contents)}
