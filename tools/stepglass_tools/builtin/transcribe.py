from stepglass_tools.base.context import current
from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.optional import missing


def transcribe(path: str, language: str | None = None) -> str:
    """The words spoken in an audio or video file."""
    from stepglass_tools.media.audio import decode
    from stepglass_tools.media.whisper import words_of
    from stepglass_tools.net.fetch import bytes_of

    if lack := missing("av"):
        raise ToolError(f"transcribe needs {lack} Tell the user so.")
    if not current().options.whisper_api_base and (lack := missing("torch")):
        raise ToolError(f"transcribe needs {lack} The owner can set STEPGLASS_WHISPER_API_BASE instead.")
    samples = current().isolate(decode, bytes_of(path))
    if text := words_of(samples, str(language).lower().partition("-")[0] if language else None):
        return text
    raise ToolError(f"No speech was heard in {path}. Check that it is the right recording.")
