"""The libraries that code can import: ours, and those that install() has added."""

import functools
import sysconfig
from importlib.util import find_spec
from pathlib import Path

KNOWN = """
    numpy pandas scipy sklearn statsmodels sympy duckdb networkx matplotlib seaborn plotly PIL bs4
    openpyxl xlsxwriter docx pptx reportlab
"""


@functools.cache
def importable() -> tuple[str, ...]:
    """Those that a model is told of. Nothing is imported to find out."""
    return tuple(name for name in KNOWN.split() if find_spec(name))


def site_in(cache: Path) -> Path:
    """A wheel fits one Python on one platform, and a data folder may outlive both."""
    return cache / f"{sysconfig.get_python_version()}-{sysconfig.get_platform()}"
