"""What a person asks of one evaluation. The command line imports this, so it stays light."""

from dataclasses import dataclass
from pathlib import Path

NAMED_SOURCES = ("practice", "course", "gaia")
SPLITS = ("validation", "test")
USUAL_SECONDS, USUAL_DOLLARS, USUAL_PARALLEL, MOST_REPEATS = 600, 10, 8, 25


@dataclass(frozen=True)
class Plan:
    source: str  # one of NAMED_SOURCES, or a path
    split: str = SPLITS[0]
    level: str = ""
    first: int | None = None
    files: Path | None = None  # where to look for attachments that the server lacks
    skip_missing: bool = False
    repeat: int = 1
    parallel: int | None = None
    time_limit: float = USUAL_SECONDS
    max_cost: float | None = None  # None is USUAL_DOLLARS, where the price is known
    max_tokens: int | None = None

    @property
    def kind(self) -> str:
        if self.source == "gaia":
            return f"gaia {self.split}"
        return self.source if self.source in NAMED_SOURCES else "folder"
