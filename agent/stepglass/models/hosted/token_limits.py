"""How many tokens an endpoint takes and gives, as far as its replies and refusals have shown."""

import math
import re
from dataclasses import dataclass

from stepglass.models.contract import Usage

FIRST_REPLY = 16_384  # tokens that a reply may have until one is cut
LEAST_REPLY = 256
LEAST_WINDOW = 2000  # the prompt alone takes a quarter of this
LONG_PROMPT = 1000  # in a shorter one, the chat template's own tokens weigh too much
NAMES_LIMIT = re.compile(r"max_?(?:completion_?|new_?|output_?)?tokens|request too large", re.I)
WINDOW = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|context (?:length|window|size) (?:is |of |\()"
    r"|\bTPM\): Limit|`max_new_tokens` must be <=|tokens >)\W{0,3}(?:only )?(\d{4,8})\b",
    re.I,
)
UNSUPPORTED = re.compile(r"unsupported|unrecogni[sz]ed|unknown|not (?:supported|permitted)", re.I)
LONGEST_REPLY = re.compile(r"(?:at most|less than or equal to|<=|only afford|\[1,)\W{0,3}(\d{1,8})\b", re.I)


@dataclass
class TokenLimits:
    window: int | None = None
    ceiling: int | None = None  # of a reply
    reply: int = FIRST_REPLY
    scale: float = 1  # from our estimate of a prompt to the endpoint's count

    def counted(self, estimate: int) -> int:
        return math.ceil(estimate * self.scale)

    def note_prompt(self, estimate: int, usage: Usage | None) -> None:
        if usage and usage.input and estimate >= LONG_PROMPT:
            self.scale = usage.input / estimate * 1.01

    def for_reply(self, prompt: int, window: int, listed: int | None) -> int:
        """The limit to send with a prompt of that many tokens."""
        return self.allowed(min(self.reply, listed or self.reply, max(window - prompt, LEAST_REPLY)), prompt)

    def allowed(self, wanted: int, prompt: int) -> int:
        room = max(self.window - prompt, LEAST_REPLY) if self.window else wanted
        return min(wanted, room, self.ceiling or wanted)

    def note_reply(self, usage: Usage | None, cut_off: bool, sent: int, window_is_known: bool) -> None:
        total = usage.input + usage.output if usage else 0
        if self.window and total > self.window:
            self.window = None
        if not cut_off:
            return
        # Short of our limit, the server's window ended the reply, or else its own limit, a round number.
        early = usage and usage.output < sent * 0.98 and (_is_round(total) or not _is_round(usage.output))
        if early and total >= LEAST_WINDOW and not window_is_known:
            self.window = total
        elif sent >= self.reply:
            self.reply *= 4

    def note_window(self, said: str) -> bool:
        """Whether an error's words name the window."""
        if found := WINDOW.search(said):
            self.window = int(found[1])
        return bool(found)

    def lower(self, said: str, sent: int, prompt: int) -> bool:
        """Makes the next limit lower, if that can mend a refusal. Some count it in with the prompt."""
        blamed = NAMES_LIMIT.search(said) or re.search(rf"\b{sent}\b", said)
        if not blamed or sent <= LEAST_REPLY or UNSUPPORTED.search(said):
            return False
        if self.note_window(said) and self.window:
            if self.window - prompt < sent:
                return True
            if prompt >= LONG_PROMPT:  # then it was longer than we thought
                self.scale *= 1.2
                return True
        elif (found := LONGEST_REPLY.search(said)) and int(found[1]) < sent:
            self.ceiling = max(int(found[1]), LEAST_REPLY)
            return True
        self.ceiling = max(sent // 2, LEAST_REPLY)
        return True


def _is_round(tokens: int) -> bool:
    return tokens > 0 and (tokens % 256 == 0 or tokens % 500 == 0)
