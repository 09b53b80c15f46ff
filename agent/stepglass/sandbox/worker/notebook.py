"""display(), plt.show() and the other manners of a notebook."""

import functools
import logging
import os
import sys
import warnings
from dataclasses import replace
from typing import Any

from stepglass.core.types import Table
from stepglass.sandbox.hints import NO_INPUT
from stepglass.sandbox.protocol.views import as_data
from stepglass.sandbox.show import figure_of, from_bundle, is_a, is_blank, shown
from stepglass.sandbox.worker import libraries, process_state
from stepglass.sandbox.worker.channel import ServerChannel

CJK_FONT = "Noto Sans CJK JP"
_last_shown: list[Any] = []


def close(figure: Any) -> None:
    import matplotlib.pyplot as plt

    plt.close(figure)
    _last_shown[:] = [figure]


def close_figures_in(value: Any) -> None:
    if (figure := figure_of(value)) is not None:
        close(figure)
    elif isinstance(value, list | tuple | dict) and sys.modules["matplotlib.pyplot"].get_fignums():
        for inner in value.values() if isinstance(value, dict) else value:
            close_figures_in(inner)


def display(*values: Any, raw: bool = False, **_: Any) -> None:
    """With `raw`, each is a dict of data by media type."""
    for value in values:
        view = from_bundle(value) if raw else shown(value)
        if isinstance(view, Table):
            view = replace(view, text=repr(value))
        if view:
            ServerChannel.current.ask(
                "show", as_data(view)
            )  # waits, so that what is printed next comes after it
            close_figures_in(value)
        elif raw:
            print(value.get("text/plain", f"[Output of a kind that cannot be shown: {', '.join(value)}]"))
        elif hasattr(type(value), "_ipython_display_"):
            value._ipython_display_()
        else:
            print(value if isinstance(value, str) else repr(value))


def _lend_display(module: Any) -> None:
    module.display, module.clear_output = display, lambda *_, **__: None
    module.publish_display_data = lambda data, *_, **__: display(data, raw=True)


def display_result(value: Any) -> None:
    """What a plotting call returns says nothing: its figure is shown."""
    last = value[-1] if type(value) in (list, tuple) and value else value
    drawn = is_a(last, "matplotlib.artist", "Artist") or is_a(last, "matplotlib.container", "Container")
    if value is not None and (not drawn or is_a(value, "matplotlib.figure", "Figure")):
        display(value)


def show_figures(*_: object, **__: object) -> None:
    import matplotlib.pyplot as plt

    try:
        display(*(figure for figure in map(plt.figure, plt.get_fignums()) if not is_blank(figure)))
    finally:
        drop_figures()


def drop_figures() -> None:
    import matplotlib.pyplot as plt

    plt.close("all")


def no_input(prompt: object = "") -> str:
    raise EOFError(NO_INPUT)


def _format_warning(message: object, category: type, *_: object, **__: object) -> str:
    return f"{category.__name__}: {str(message).strip()}\n"


@functools.cache
def prepare() -> None:
    import matplotlib.pyplot as plt
    import pandas as pd
    from matplotlib import font_manager
    from matplotlib.figure import Figure
    from noto_cjk_sans_jp_regular import FONT_PATH
    from PIL import Image

    plt.switch_backend("agg")
    fonts: Any = font_manager.fontManager
    fonts.addfont(str(FONT_PATH))
    cjk = fonts.findfont(CJK_FONT)
    find_fonts, current_figure = fonts._find_fonts_by_props, plt.gcf

    def gcf() -> Any:
        figure: Any = current_figure()
        if _last_shown and is_blank(figure):
            figure.follows = _last_shown[0]
        return figure

    def savefig(*args: Any, **kwargs: Any) -> None:
        figure_of(plt).savefig(*args, **kwargs)

    patches = [
        # The last resort of any font, as code often names one that is not installed.
        (fonts, "_find_fonts_by_props", lambda *args, **kwargs: [*find_fonts(*args, **kwargs), cjk]),
        (plt, "show", show_figures),
        (plt, "gcf", gcf),
        (plt, "savefig", savefig),
        (Figure, "show", lambda figure, *_, **__: display(figure)),
        (Image.Image, "show", lambda image, *_, **__: display(image)),
        (warnings, "formatwarning", _format_warning),
    ]
    for owner, name, replacement in patches:
        setattr(owner, name, replacement)
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    plt.rcParams["figure.max_open_warning"] = 0
    for noise in (DeprecationWarning, PendingDeprecationWarning, FutureWarning):
        warnings.simplefilter("ignore", noise)
    # With no terminal to measure, pandas would hide most columns from the model.
    pd.set_option("display.width", 200, "display.max_columns", 30, "display.max_colwidth", 100)
    libraries.prepare()
    libraries.after_import("IPython.core.display_functions", _lend_display)
    os.environ["PLOTLY_RENDERER"] = "plotly_mimetype"
    sys.breakpointhook = lambda *_, **__: None
    process_state.prepare()
