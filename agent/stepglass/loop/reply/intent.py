"""Tells prose that speaks to the user from prose that only announces work or leads into it."""

import re
from typing import Literal

WILL_WORK = re.compile(
    r"\b(?:(?:I|we)(?:['’]ll| will| shall| need to| have to| must| should|(?: am| are|['’]m|['’]re) going to)"
    r"|let me|let['’]s|let us|here is (?:the|my) (?:code|plan)|(?:my|the) plan is"
    r"|ich werde|werde ich|je vais|voy a|vamos a|eu vou|vou)\b"
    r"(?! (?:\w+ )?(?:know|explain|clarify|summari[sz]e|recap|break|walk|note|say|be|not|keep|remember)\b)"
    r"|^(?:now |next,? |first,? )?\w+ing\b.*(?:…|\.\.\.)$"
    r"|我将|我来|让我|我先|ていきます|てみます|まず.*ます",
    re.IGNORECASE,
)
# The work waits for the user, so the words are for them.
ON_CONDITION = re.compile(r"\b(?:(?:if|once|when|unless|after) you|tell me|please|send me)\b", re.IGNORECASE)
OFFERS_EXAMPLE = re.compile(
    r"(?:\b(?:(?<!so )(?<!that )you(?:['’]d| can| could| would)|for example|an example|for instance|like this"
    r"|zum Beispiel|par exemple|por ejemplo|por exemplo)\b|例如|例えば).*[:：][*_]*$",
    re.IGNORECASE,
)
TAKES_BACK = re.compile(
    r"\W*(?:(?:wait|actually|no|nein|non|attends|espera)[,.!…—]|oops|hold on|scratch that|on second thought"
    r"|等等|不对|いや)",
    re.IGNORECASE,
)
LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])(?=.)")
SHELL_BLOCK = re.compile(r"```(?:bash|sh|shell|console)\n[^`]*```\s*\Z")  # meant to be run
SHORT = 300  # characters. A longer text has said something, so only how it ends counts.
LONGEST_THOUGHT = 200


def announces_work(prose: str) -> bool:
    lines = [line for line in prose[-4000:].splitlines() if line.strip()]
    if not lines or lines[-1].rstrip("*_ ").endswith(("?", "？")):
        return False
    if lines[-1].rstrip("*_ ").endswith((":", "：")):  # what it leads up to never came
        return True
    if SHELL_BLOCK.search(prose[-4000:]):
        return True
    said = " ".join(line.strip() for line in lines if not LIST_ITEM.match(line))
    sentences = SENTENCE_END.split(said)
    if len(said) > SHORT:
        sentences = sentences[-1:]
    return any(map(WILL_WORK.search, sentences)) and not any(map(ON_CONDITION.search, sentences))


def reading_of_code(before: str, after: str) -> Literal["step", "example", "unclear"]:
    """What the prose around some code makes of it. A wrong "example" would leave the work undone."""
    before, after = before.strip(), after.strip()
    if TAKES_BACK.match(after):
        return "unclear"
    if announces_work(before.rstrip("*_:： ")) or announces_work(after):
        return "step"
    lead_in = SENTENCE_END.split(before[-SHORT:].rpartition("\n")[2])[-1]
    if OFFERS_EXAMPLE.search(lead_in):
        return "example" if after else "unclear"
    # A step is a short thought and its code, with nothing after it.
    return "unclear" if after and len(before) > LONGEST_THOUGHT else "step"
