"""A model's files, in a folder or on the Hub, and what they tell without loading it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stepglass.models.contract import ModelError
from stepglass_tools.base.text import clip

WANTED = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
# Subfolders hold exports for other runtimes, and `consolidated` is the same weights once more.
UNWANTED = ["*/*", "consolidated*"]


@dataclass(frozen=True)
class ModelCard:
    config: dict[str, Any]
    weights: dict[str, int]  # each file's size
    folder: Path | None  # None until it is downloaded

    @property
    def text_config(self) -> dict[str, Any]:
        return self.config.get("text_config") or self.config

    @property
    def sees_pictures(self) -> bool:
        return "vision_config" in self.config

    @property
    def in_16_bits(self) -> bool:
        return (self.config.get("dtype") or self.config.get("torch_dtype")) in ("bfloat16", "float16")

    @property
    def parameters(self) -> int:
        return sum(self.weights.values()) // (2 if self.in_16_bits else 4)

    @property
    def numbers_per_token(self) -> int:
        """The size of one token's keys and values."""
        config = self.text_config
        heads = config.get("num_attention_heads", 1)
        width = config.get("head_dim") or config.get("hidden_size", 0) // heads
        return 2 * config.get("num_hidden_layers", 0) * (config.get("num_key_value_heads") or heads) * width


def read_card(source: str) -> ModelCard:
    """Asks the Hub only about a model that is not on this machine yet."""
    with _explained(source):
        if folder := _on_disk(source):
            config = folder / "config.json"
            sizes = {file.name: file.stat().st_size for file in folder.iterdir() if file.is_file()}
        else:
            from huggingface_hub import hf_hub_download, list_repo_tree

            sizes = {entry.path: getattr(entry, "size", 0) for entry in list_repo_tree(source)}
        weights = {name: sizes[name] for name in _wanted(sizes) if name.endswith(".safetensors")}
        if "config.json" not in sizes or not weights:
            raise ModelError(
                f"{source} is not a transformers model: it needs config.json and .safetensors weights."
            )
        if not folder:
            config = Path(hf_hub_download(source, "config.json"))
        return ModelCard(dict(json.loads(config.read_bytes())), weights, folder)


def download(source: str, card: ModelCard, report: Callable[[str], None]) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.utils import tqdm

    total = sum(card.weights.values())
    unit, scale, digits = ("GB", 1e9, 1) if total >= 1e9 else ("MB", 1e6, 0)
    finished, furthest = 0, 0.0

    def show(of_this_file: float) -> None:
        nonlocal furthest
        # The Hub's client may count bytes on two bars, as received and as written.
        furthest = min(max(furthest, finished + of_this_file), total)
        report(f"Downloading: {furthest / scale:.{digits}f} of {total / scale:.{digits}f} {unit}")

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            show(self.n)

    show(0)
    with _explained(source):
        # Its threads would keep Python from exiting until the weights are there, so they come after.
        folder = Path(
            snapshot_download(source, allow_patterns=WANTED, ignore_patterns=[*UNWANTED, *card.weights])
        )
        for name, size in card.weights.items():
            hf_hub_download(source, name, revision=folder.name, tqdm_class=Bar)
            finished += size
    return folder


def _wanted(sizes: dict[str, int]) -> Iterator[str]:
    from huggingface_hub.utils import filter_repo_objects

    return filter_repo_objects(sizes, allow_patterns=WANTED, ignore_patterns=UNWANTED)


def _on_disk(source: str) -> Path | None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    folder = Path(source).expanduser()
    if source and folder.is_dir():
        return folder
    try:
        cached = snapshot_download(
            source, allow_patterns=WANTED, ignore_patterns=UNWANTED, local_files_only=True
        )
    except LocalEntryNotFoundError:
        return None
    return Path(cached) if any(Path(cached).glob("*.safetensors")) else None


@contextmanager
def _explained(source: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except ModelError:
        raise
    except errors.HFValidationError:
        raise ModelError(f"There is no folder “{source}”, and that is not a Hub id (owner/name).") from None
    except errors.GatedRepoError:
        raise ModelError(f"{source} is gated: accept its terms on the Hub and set HF_TOKEN.") from None
    except errors.RepositoryNotFoundError:
        raise ModelError(
            f"There is no folder or Hub model “{source}”: check the name, or set HF_TOKEN if it is private."
        ) from None
    except errors.HfHubHTTPError as error:
        raise ModelError(
            f"The Hub answered {error.response.status_code} for “{source}”: check the name, or try later."
        ) from None
    except json.JSONDecodeError:
        raise ModelError(f"The config.json of {source} is not valid JSON.") from None
    except Exception as error:
        raise ModelError(f"Could not fetch {source} from the Hub or the disk: {first_line(error)}") from error


def first_line(error: Exception) -> str:
    return clip(str(error).strip().partition("\n")[0], 300) or type(error).__name__
