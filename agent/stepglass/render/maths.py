"""LaTeX as MathML, which browsers typeset with no script or font of ours."""

import re
from html import escape

TAGS = """math mrow mi mn mo ms mtext mspace mfrac msqrt mroot mstyle mpadded mphantom menclose msub msup
    msubsup munder mover munderover mtable mtr mtd"""
ATTRIBUTES = """display displaystyle scriptlevel mathvariant stretchy fence form accent accentunder largeop
    movablelimits linethickness lspace rspace width height depth minsize maxsize columnalign notation"""
STACKED = re.compile(r"(\\(?:begin|end))\{(?:aligned|align|gathered|gather\*?|eqnarray\*?)\}")
WRAPPER = re.compile(r"\\(?:begin|end)\{equation\*?\}")
LONGEST = 20_000


def with_percents(latex: str) -> str:
    """A bare % would begin a comment, and the rest would be lost."""
    return re.sub(r"(?<!\\)%", r"\\%", latex)


def formula(latex: str, display: bool) -> str:
    """What cannot be typeset is shown as it was written."""
    import nh3
    from latex2mathml.converter import convert

    source = f"<code>{escape(latex)}</code>"
    if len(latex) > LONGEST:
        return source
    try:
        mathml = convert(
            STACKED.sub(r"\1{align*}", WRAPPER.sub("", with_percents(latex))),
            display="block" if display else "inline",
        )
    except Exception:  # its errors have no common class
        return source
    # The converter passes the text of \text{…} and the address of \href through as they are.
    mathml = re.sub(rf"<(?!/?(?:{'|'.join(TAGS.split())})\b)", "&lt;", mathml)
    return nh3.clean(mathml, tags=set(TAGS.split()), attributes={"*": set(ATTRIBUTES.split())})
