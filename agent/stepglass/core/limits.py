"""The sandbox's settings. Each field is the variable STEPGLASS_<NAME>."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt
from pydantic_settings import NoDecode


class Limits(BaseModel):
    sandbox: Literal["auto", "monty", "off"] = "auto"
    step_seconds: PositiveFloat = 120
    memory_mb: PositiveInt = 2048
    disk_mb: PositiveInt = 1024
    parallel: PositiveInt = 8
    threads: PositiveInt = 128
    output_mb: PositiveFloat = 32
    value_mb: PositiveFloat = 256
    value_depth: PositiveInt = 100
    saved_value_mb: PositiveFloat = 512
    saved_states_mb: PositiveFloat = 1024
    parse_seconds: PositiveFloat = 60
    folders: Annotated[tuple[Path, ...], NoDecode] = ()  # that code may read
    package_cache: Path | None = None  # where install() puts packages
