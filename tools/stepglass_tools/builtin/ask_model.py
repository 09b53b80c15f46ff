from stepglass_tools.base.context import current
from stepglass_tools.base.document import Document
from stepglass_tools.base.errors import ToolError


def ask_model(prompt: str) -> str:
    """Asks a language model, which sees only the prompt."""
    text = prompt.text if isinstance(prompt, Document) else prompt
    if not isinstance(text, str) or not text.strip():
        raise ToolError("ask_model needs a prompt, as text. Put any data into that text.")
    return current().ask(text, ())
