"""Tells prose that speaks to the user from prose that only announces work or leads into it."""

import re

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
FOR_THE_READER = re.compile(
    r"\b(?:you(?:['’]d| can| could| would)|your own|yourself|example|for instance|like this"
    r"|Beispiel|exemple|ejemplo|exemplo)\b|例如|示例|例えば",
    re.IGNORECASE,
)
LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])(?=.)")
SHELL_BLOCK = re.compile(r"```(?:bash|sh|shell|console)\n[^`]*```\s*\Z")  # meant to be run
SHORT = 300  # characters. A longer text has said something, so only how it ends counts.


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


def explains(before: str, after: str) -> bool:
    """Whether the prose around some code is about it, and does not lead into running it."""
    lead_in = SENTENCE_END.split(before.strip()[-SHORT:].rpartition("\n")[2])[-1]
    if not lead_in or announces_work(before.rstrip("*_:： \n")) or announces_work(after):
        return False
    return bool(FOR_THE_READER.search(lead_in)) or (bool(after.strip()) and len(before + after) > SHORT)
