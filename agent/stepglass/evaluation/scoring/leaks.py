"""Signs that an agent looked the answer up in a copy of the benchmark."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from stepglass.core import events as ev

ADDRESS = re.compile(r"""(?:https?://|(?<![\w.-])[\w.-]{1,100}\.(?:co|com|cn|space)/)[^\s'"]{1,500}""")
COPY = re.compile(
    r"gaia[-_ ]?(?:benchmark|validation|level|answers)|2023/validation/metadata|final[-_]assignment"
    r"|agents[-_]course.*(?:unit[-_]?4|answers)"
    r"|(?:huggingface\.co|hf\.co|hf-mirror\.com|modelscope\.cn)/.*gaia"
    r"|(?:github|githubusercontent|kaggle)\.com/.*(?:gaia.*(?:\.jsonl|agent)|(?:/|agent.*)gaia.*metadata)",
    re.I,
)
# GAIA's own columns, whichever address they came from.
COLUMNS = re.compile(r"""["']Final answer["']\s*:|Annotator Metadata""")
# An installed Stepglass lies among the libraries that generated code may read.
PRACTICE = re.compile(r"stepglass\W{1,6}evaluation")


def flags(events: Iterable[ev.Event]) -> list[str]:
    found = []
    for event in events:
        match event:
            case ev.ToolCalled(arguments=arguments):
                found += [f"visited {url}" for url in ADDRESS.findall(arguments) if COPY.search(unquote(url))]
            case ev.StepEnded(observation=seen) if COLUMNS.search(seen):
                found.append("read text in the form of GAIA's answer file")
            case ev.Reply(code=str(code)) if PRACTICE.search(code):
                found.append("named the code that computes the practice answers")
    return list(dict.fromkeys(found))
