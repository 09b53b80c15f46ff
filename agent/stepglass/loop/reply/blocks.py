"""Splits a reply into reasoning, prose and blocks of code, in time linear in its length."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from stepglass.loop.reply.python import is_action, parse

_THINK = r"(?:seed:)?(?:think|thinking|thought|reasoning|reflection|scratchpad)"
_THINK_OPEN = rf"(?i:<{_THINK}>|\[THINK\]|◁think▷|<\|channel\|>analysis<\|message\|>|<\|channel>thought)"
_THINK_CLOSE = rf"(?i:</{_THINK}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|<channel\|>)"
_TAG = r"(?:code|python|execute(?:_ipython)?|tool_code)"
_OPEN_TAG = rf"(?i:(?:<pre>)?<{_TAG}(?:[ \t][^<>\n]{{0,80}})?>)"
_FENCE = r"(?:(?<!`)`{3,}+|(?<!~)~{3,}+)"  # tried once for a run of marks, however long
_PYTHON = r"(?i:i?python[23]?|py3?|tool_code|code|repl)\b"
OBSERVATION = r"(?:[#*_ ]{0,6}Observations?(?: \d{1,3})?[*_]{0,2}[:：]|<observation>)"
_OTHER_RESULT = (
    r"[#*_ ]{0,6}(?:Output|Result|Execution logs|Calling tools)[*_]{0,2}:"
    r"|<(?:output|result|tool_response)>|```(?:tool_)?outputs?\b"
)

IN_PROSE = re.compile(
    rf"(?P<observation>(?:^|(?<=[>`])){OBSERVATION})|(?P<result>^(?:{_OTHER_RESULT}))"
    rf"|(?P<think>{_THINK_OPEN})|(?P<unthink>{_THINK_CLOSE})|(?P<tag>{_OPEN_TAG})"
    rf"|(?P<fence>(?P<marks>{_FENCE})[ \t]?\{{?(?P<language>[\w+#.-]*+)\}}?)"
    r"|(?P<call><tool_call>|<function=|<invoke name=)|(?P<quoted>`[^`\n]++`(?!`))",
    re.M,
)
IN_CODE = re.compile(
    r'''(?P<text>"""(?:[^"\\]|\\.|"(?!""))*+(?:"""|\\?\Z)|\'\'\'(?:[^'\\]|\\.|'(?!\'\'))*+(?:\'\'\'|\\?\Z)'''
    r"""|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|\#[^\n]*+)"""
    rf"|(?P<next>{_OPEN_TAG}|{_FENCE}{_PYTHON}|{_THINK_CLOSE}|^{OBSERVATION})"
    rf"|(?P<close>(?i:</{_TAG}\b>?|</c?o?d?\s*+\Z|<end_code>|<end_action>)"
    r"|`{3,}+|`++\s*+\Z|(?<!~)~{3,}+(?=[ \t]*+$))",
    re.M | re.S,
)
CLOSER = re.compile(rf"(?i:</{_TAG}>)|{_FENCE}(?=[ \t]*+$)", re.M)
CALL_CLOSERS = {"<tool_call>": "</tool_call>", "<function=": "</function>", "<invoke name=": "</invoke>"}
NESTED_OPENER = re.compile(rf"\s*+(?:{_OPEN_TAG}|{_FENCE}{_PYTHON}|{_FENCE}(?=[ \t]*+\n))")
NESTED_CLOSER = re.compile(rf"\s*+(?:{CLOSER.pattern})", re.M)
WRAPPED_TAG = re.compile(rf"\s*+{_OPEN_TAG}[ \t]*+\n")
LINE_END = re.compile(r"""(?:[ \t]++(?:title|filename)=["'][^\n]{0,80})?[ \t]*+$""", re.M)
THINK_CLOSE = re.compile(_THINK_CLOSE)
THINK_CLOSE_LINE = re.compile(rf"^{_THINK_CLOSE}", re.M)
SENTENCE_START = re.compile(r"(?:\A|[\n.!?:。：>])[ \t]*\Z")
SENTENCE_GOES_ON = re.compile(r",|[ \t]++[a-z]")


@dataclass(frozen=True)
class Block:
    kind: str  # "python", "inline" (begun inside a sentence), "call", or a fence's language
    body: str
    closed: bool
    after: int  # how many pieces of prose come before it


@dataclass
class Parts:
    """The pieces of `text`. `prose` has the blocks too, as they were written."""

    text: str
    tools: Collection[str] = ()
    finished: bool = True  # False while more may come
    reasoning_apart: bool = False  # it comes in a field of its own
    prose: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    still_thinking: bool = False
    invented: int = 0  # how many Observations follow the code
    has_result: bool = False  # a made-up result of any form follows the code
    imagined: list[Block] = field(default_factory=list)  # a draft that such a result followed

    def __post_init__(self) -> None:
        self.text = self.text.replace("\r\n", "\n")
        self._kept = 0  # all before this has been sorted
        self._acted = False
        self._guesses = 4 * len(self.text)  # characters that may be read twice
        self._last_unthink = max((found.start() for found in THINK_CLOSE.finditer(self.text)), default=-1)
        at = 0
        while found := IN_PROSE.search(self.text, at):
            at = self._read(found)
        self._keep(len(self.text))

    @property
    def past_reasoning(self) -> bool:
        """Whether the text is known not to stand in a think block that the chat template opened."""
        return self.reasoning_apart or bool(self.reasoning)

    def _keep(self, start: int, end: int | None = None) -> None:
        self.prose.append(self.text[self._kept : start])
        self._kept = start if end is None else end

    def _read(self, found: re.Match[str]) -> int:
        match found.lastgroup:
            case "observation" | "result" if self._acted:
                self.has_result = True
                if found.lastgroup == "observation":
                    self.invented += 1
            case "result" if found[0].startswith("`"):
                return self._add(found, "output", *self._until(found, "```"))
            case "think":
                return self._think(found)
            case "unthink" if self.has_result and self.past_reasoning:
                pass  # it ends a thought about the invented result
            case "unthink":  # the chat template opened it, so all so far was a draft
                self._keep(found.start(), found.end())
                self.reasoning.append("".join(self.prose))
                self.imagined = self.blocks if self.has_result else self.imagined
                self.prose, self.blocks = [], []
                self._acted = self.has_result = False
                self.invented = 0
            case "call":
                body, closed, end = self._until(found, CALL_CLOSERS[found[0]])
                return self._add(found, "call", found[0].removeprefix("<tool_call>") + body, closed, end)
            case "tag" | "fence":
                return self._open(found)
        return found.end()

    def _before(self, found: re.Match[str]) -> str:
        return self.text[max(self._kept, found.start() - 40) : found.start()]

    def _think(self, found: re.Match[str]) -> int:
        closer = THINK_CLOSE.search(self.text, found.end()) if self._last_unthink >= found.end() else None
        if not closer and self._before(found).rpartition("\n")[2].strip():
            return found.end()
        while closer and "think" in found[0] and "think" not in closer[0]:  # another tag, inside this one
            closer = THINK_CLOSE.search(self.text, closer.end())
        self.reasoning.append(self.text[found.end() : closer.start() if closer else None])
        self.still_thinking = not closer
        self._keep(found.start(), closer.end() if closer else len(self.text))
        return self._kept

    def _open(self, found: re.Match[str]) -> int:
        language = (found["language"] or "").lower()
        python = found.lastgroup == "tag" or bool(re.fullmatch(_PYTHON, language))
        alone = LINE_END.match(self.text, found.end())
        if alone:
            if python or WRAPPED_TAG.match(self.text, alone.end()):
                return self._add(found, "python", *self._code(alone.end()))
            if language:
                return self._add(found, language, *self._until(found, found["marks"]))
            return self._add(found, "", *self._code(alone.end()))
        if self._guesses <= 0:
            return found.end()
        # Text follows on the line: this is code only if it reads as code, and else a mention.
        body, closed, end = self._code(found.end() if python else found.end("marks"))
        first = SENTENCE_START.search(self._before(found))
        if LINE_END.match(self.text, end) or (first and not SENTENCE_GOES_ON.match(self.text, end)):
            acts = "final_answer(" in body or "print(" in body
            if python and closed and (first or "\n" in body) and (acts or ("=" in body and parse(body))):
                return self._add(found, "python", body, closed, end)
            if is_action(body, self.tools):
                return self._add(found, "inline", body, closed, end)
        return found.end()

    def _until(self, found: re.Match[str], closer: str) -> tuple[str, bool, int]:
        """Like `_code`, for a block that is not Python."""
        end = self.text.find(closer, found.end())
        stop = end if end >= 0 else len(self.text)
        if self._guesses > 0 and (unthink := THINK_CLOSE_LINE.search(self.text, found.end(), stop)):
            self._guesses -= stop - found.end()
            return "", False, unthink.start()
        return self.text[found.end() : stop], end >= 0, stop + len(closer) if end >= 0 else stop

    def _code(self, start: int) -> tuple[str, bool, int]:
        """The code from `start`, whether it was closed, and where the prose goes on."""
        depth = 0
        while depth < 2 and (nested := NESTED_OPENER.match(self.text, start)):
            if "<" not in nested[0] and not nested[0].strip("`~ \t\n") and self.text[start - 1] != ">":
                break  # the closer of an empty fence
            start, depth = nested.end(), depth + 1
        stop, end, closed = len(self.text), len(self.text), False
        for found in IN_CODE.finditer(self.text, start):
            if found.lastgroup != "text":
                closed = found.lastgroup == "close"
                stop, end = found.start(), found.end() if closed else found.start()
                break
        self._guesses -= end - start
        while closed and depth and (outer := NESTED_CLOSER.match(self.text, end)):
            end, depth = outer.end(), depth - 1
        body = _dedent(self.text[start:stop])
        # A comment, or a string that was left open by mistake, may have hidden the closer.
        doubtful = self.finished and not closed and self._guesses > 0
        if doubtful and (hidden := CLOSER.search(self.text, start, stop)) and not parse(body):
            return _dedent(self.text[start : hidden.start()]), True, hidden.end()
        return body, closed, end

    def _add(self, found: re.Match[str], kind: str, body: str, closed: bool, end: int) -> int:
        if not closed and NESTED_OPENER.match(self.text, end) and not parse(body):
            return end  # a mention or a false start, and the real block follows
        self._keep(found.start())
        if not self.has_result:
            self.blocks.append(Block(kind, body, closed, len(self.prose)))
            self._acted |= bool(body) and kind in ("python", "inline", "call")
            self._acted |= not kind and is_action(body, self.tools)
        self._keep(end)
        return end


def _dedent(body: str) -> str:
    """Unlike textwrap's, not put off by the lines of a string that start at the margin."""
    first, _, rest = body.partition("\n")
    if first.strip():
        return body.strip()
    lines = rest.rstrip().split("\n")
    top = next((line for line in lines if line.strip() and not line.lstrip().startswith("#")), "")
    margin = top[: len(top) - len(top.lstrip())]
    return "\n".join(line.removeprefix(margin) for line in lines).strip("\n")
