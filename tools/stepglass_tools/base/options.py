"""The tools' settings. Each field is the variable STEPGLASS_<NAME>."""

from pydantic import BaseModel, PositiveFloat, SecretStr


class ToolOptions(BaseModel):
    allow_hosts: str = ""
    # Sites see this in the User-Agent. Wikimedia asks for an address or a page at which to reach the owner.
    contact: str = ""
    fetch_mb: PositiveFloat = 50
    fetch_seconds: PositiveFloat = 60
    space_seconds: PositiveFloat = 900
    mcp_seconds: PositiveFloat = 300
    search_engines: str = "duckduckgo,startpage,yahoo"
    brave_api_key: SecretStr | None = None
    brave_url: str = "https://api.search.brave.com/res/v1/web/search"
    wikipedia_url: str = "https://{language}.wikipedia.org"
    youtube_url: str = "https://www.youtube.com"
    whisper_model: str = "openai/whisper-base"
    # An OpenAI-compatible service to use instead; `whisper_model` is then its name for the model.
    whisper_api_base: str = ""
    whisper_api_key: SecretStr | None = None
