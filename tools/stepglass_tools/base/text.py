"""Text cut to a length, with the cut marked."""


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def one_line(text: object, most: int) -> str:
    """With each run of white space as one space. Quick for a text of any length."""
    return clip(" ".join(str(text).lstrip()[: 10 * most].split()), most)
