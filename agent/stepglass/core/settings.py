"""Settings: flags first, then the environment, then `.env`. docs/settings.md describes each."""

import os
from pathlib import Path
from typing import Any, Self

from dotenv import load_dotenv
from platformdirs import user_data_path
from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from stepglass.core import machine
from stepglass.core.errors import Refused
from stepglass.core.limits import Limits
from stepglass_tools.base.options import ToolOptions

LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")
PUBLIC_RUN_TOKENS = 300_000
ADDRESS_SHARES = 3  # an address has as much as this many visitors
PRIVATE_STEP_SECONDS = 1800


class Settings(BaseSettings, Limits, ToolOptions):
    model_config = SettingsConfigDict(env_prefix="STEPGLASS_", env_ignore_empty=True, protected_namespaces=())

    model: str = ""
    api_base: str | None = None
    api_key: SecretStr | None = None
    model_options: dict[str, Any] = Field(default_factory=dict, repr=False)
    window: PositiveInt | None = None
    small_model: bool | None = None
    models: str = ""
    agent_models: str = ""
    vision_model: str = ""
    sign_in_model: str = "huggingface/Qwen/Qwen2.5-Coder-32B-Instruct"

    team: str = "assistant"
    agent: str = ""
    spaces: str = ""
    tools: Path | None = None
    packages: str = ""
    packages_mb: PositiveInt = 4096
    course_url: str = "https://agents-course-unit4-scoring.hf.space"

    data: Path = Field(default_factory=lambda: user_data_path("stepglass"))
    database_url: SecretStr | None = None
    ray: str = ""

    max_steps: PositiveInt = 20
    run_steps: PositiveInt = 300
    run_tokens: PositiveInt = 2_000_000
    message_chars: PositiveInt = 200_000
    upload_mb: PositiveInt = 200
    workers: PositiveInt = 256
    total_memory_mb: PositiveInt | None = None
    idle_seconds: PositiveFloat | None = None

    public: bool = False
    share: bool = False
    proxy_host: str = ""
    password: SecretStr | None = None
    owner: str = ""
    visitor_runs: PositiveInt = 30
    address_runs: PositiveInt = 90
    daily_runs: PositiveInt = 1000
    daily_tokens: PositiveInt = 10_000_000
    visitor_share: float = Field(default=0.1, gt=0, le=1)
    visitor_disk_mb: PositiveInt = 2048
    free_disk_mb: PositiveInt | None = None
    expiry_days: PositiveFloat = 7

    @field_validator("folders", mode="before")
    @classmethod
    def _real_folders(cls, given: Any) -> list[Path]:
        names = listed(given) if isinstance(given, str) else given
        return list(dict.fromkeys(Path(name).expanduser().resolve() for name in names))

    @model_validator(mode="after")
    def _derive(self) -> Self:
        self.data = self.data.expanduser().resolve()
        self.share = self.share or os.getenv("GRADIO_SHARE", "").lower() == "true"
        if "public" not in self.model_fields_set:
            self.public = bool(self.proxy_host) or not self.on_loopback
        if self.public and "run_tokens" not in self.model_fields_set:
            self.run_tokens = PUBLIC_RUN_TOKENS
        # Not by assignment, after which they would count as set, and be sent to a Space.
        vars(self).update({k: v for k, v in self._defaults_here().items() if k not in self.model_fields_set})
        return self

    def _defaults_here(self) -> dict[str, Any]:
        """A private app's user may use their machine: half of it for one conversation."""
        defaults: dict[str, Any] = {"package_cache": self.data / "packages"}
        if self.public:
            return defaults
        disk = machine.free_disk_mb(self.data) // 2
        return defaults | {
            "step_seconds": PRIVATE_STEP_SECONDS,
            "memory_mb": max(self.memory_mb, machine.memory_mb() // 2),
            "disk_mb": max(self.disk_mb, disk),
            "packages_mb": max(self.packages_mb, disk // 2),
            "upload_mb": max(self.upload_mb, disk // 2),  # it is kept twice: as it came, and to work on
        }

    def shares(self, total: int, visitors_least: int, addresses_least: int) -> tuple[int, int]:
        """How much of a total one visitor may have, and how much one address."""
        share = total * self.visitor_share
        return max(round(share), visitors_least), max(round(ADDRESS_SHARES * share), addresses_least)

    @property
    def on_loopback(self) -> bool:
        listens_at = os.getenv("GRADIO_SERVER_NAME") or LOOPBACK[0]
        return listens_at in LOOPBACK and not (os.getenv("SPACE_ID") or self.share)


def load_settings(**flags: Any) -> Settings:
    # Into the environment itself, because the providers' clients look for their own keys there.
    load_dotenv(Path.cwd() / ".env", encoding="utf-8-sig")
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"STEPGLASS_{str(first['loc'][0]).upper()} is not valid: {first['msg']}.") from None
    except SettingsError:
        raise Refused('STEPGLASS_MODEL_OPTIONS must be JSON, such as {"temperature": 0.2}.') from None


def listed(setting: str) -> list[str]:
    return [part.strip() for part in setting.split(",") if part.strip()]


def named(setting: str, variable: str) -> dict[str, str]:
    """Reads `name=value,name2=value2`."""
    pairs = {}
    for part in listed(setting):
        name, _, value = (side.strip() for side in part.partition("="))
        if not name.isidentifier() or not value:
            raise Refused(f"{variable} needs name=value, with a Python name on the left, and not {part!r}.")
        pairs[name] = value
    return pairs
