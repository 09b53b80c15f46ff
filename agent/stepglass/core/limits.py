"""The sandbox's settings. Each field is the variable STEPGLASS_<NAME>."""

from typing import Literal

from pydantic import BaseModel, PositiveFloat, PositiveInt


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
