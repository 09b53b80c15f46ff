"""How a value is shown: tables, images and figures by us, and all else by IPython's display protocol."""

import base64
import io
import json
import re
import sys
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from stepglass.core.types import Text
from stepglass.sandbox.contract import Content, View
from stepglass.sandbox.tables import ExactCells

if TYPE_CHECKING:
    from PIL import Image

LONGEST_SIDE = 2400  # of a picture in a step; one in an answer is whole
FIGURE_DPI = 120
TEXT_CHARS = 150_000
PLOTLY = "application/vnd.plotly.v1+json"
# In Jupyter's order of preference.
METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/json": "_repr_json_",
}
PICTURES = {
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
}


def is_a(value: Any, module: str, name: str) -> bool:
    """isinstance that imports nothing: no value has a class that is not loaded yet."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_table(value: Any) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series")


def shown(value: Any, whole: bool = False) -> View | None:
    """None for a value that has only its repr. Unless `whole`, a large picture is scaled down."""
    if is_table(value):
        return ExactCells(value).table()
    if is_a(value, "PIL.Image", "Image"):
        return _picture(value, whole) if all(value.size) else None
    if (figure := figure_of(value)) is not None:
        return Content("picture", "picture.png", _figure_png(figure, whole))
    return from_bundle(_bundle(value), value)


def _bundle(value: Any) -> Mapping[str, Any]:
    def result(method: str, **options: Any) -> Any:
        # By the type: a class has these unbound, and some objects make up any attribute.
        given = getattr(value, method, None) if hasattr(type(value), method) else None
        data = given(**options) if callable(given) else None
        return data[0] if isinstance(data, tuple) else data  # the second is metadata

    bundle = result("_repr_mimebundle_", include=None, exclude=None) or {}
    if bundle.keys() & {PLOTLY, *METHODS, *PICTURES}:
        return bundle
    return next(({kind: data} for kind, method in METHODS.items() if (data := result(method))), {})


def from_bundle(bundle: Mapping[str, Any], value: Any = None) -> View | None:
    kind = next((kind for kind in (PLOTLY, *METHODS, *PICTURES) if bundle.get(kind)), None)
    data = bundle.get(kind or "", "")
    if kind == PLOTLY:
        return Content("plotly", "chart.json", json.dumps(data).encode(), "[An interactive chart]")
    if kind == "text/html":
        return Content("html", "output.html", data.encode(errors="replace"), _words(data, value))
    if kind == "text/markdown":
        return Text(data, "markdown")
    if kind == "text/latex":
        formula = re.fullmatch(r"\s*\$\$?([^$]*)\$?\$\s*|(\s*\\begin[^$]*)", data)
        return Text((formula[1] or formula[2] or "").strip(), "math") if formula else Text(data, "markdown")
    if kind in PICTURES:
        if isinstance(data, str):
            data = data.encode() if kind == "image/svg+xml" else base64.b64decode(data)
        return Content("picture", f"picture.{PICTURES[kind]}", data)
    return Text(json.dumps(data, indent=2, ensure_ascii=False), "plain") if kind else None


def _words(html: str, value: Any) -> str:
    """What a piece of HTML says. An object's own text is better, where it has one."""
    from lxml.html import document_fromstring

    if value is not None and not (text := str(value)).startswith("<"):
        return _cut(text)
    page = document_fromstring(f"<body>{html}".encode(errors="replace").decode())
    for hidden in page.xpath("//script | //style"):
        hidden.drop_tree()
    for cell in page.xpath("//td | //th"):
        cell.tail = "  "
    for block in page.xpath("//tr | //p | //div | //li | //br | //caption | //h1 | //h2 | //h3"):
        block.tail = f"\n{block.tail or ''}"
    lines = (line.strip() for line in page.text_content().splitlines())
    return _cut("\n".join(filter(None, lines))) or "[An HTML output]"


def _cut(text: str) -> str:
    if len(text) <= TEXT_CHARS:
        return text
    kept = text[:TEXT_CHARS].rpartition("\n")[0] or text[:TEXT_CHARS]
    return f"{kept}\n[{len(text) - len(kept):,} more characters are in the HTML output.]"


def figure_of(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__ == "matplotlib.pyplot":
        value = value.gcf()
    elif is_a(value, "numpy", "ndarray") and value.dtype == object and value.size:
        owners = {
            cell.figure if is_a(cell, "matplotlib.axes", "Axes") else None for cell in value.flat[:1000]
        }
        value = owners.pop() if len(owners) == 1 else None  # as subplots() and hist() give them
    elif type(value).__module__.startswith(("seaborn.", "sklearn.")):  # a grid, or a display
        value = getattr(value, "figure", getattr(value, "figure_", None))
    if is_a(value, "matplotlib.axes", "Axes"):
        value = value.get_figure(root=True)
    if not is_a(value, "matplotlib.figure", "Figure"):
        return None
    # plt.gcf() after plt.show() is a blank figure, where the one just shown was meant.
    return getattr(value, "follows", value) if is_blank(value) else value


def is_blank(figure: Any) -> bool:
    return len(figure.get_children()) == 1


def image_of(value: Any) -> "Image.Image | None":
    from PIL import Image

    if isinstance(value, Image.Image):
        return value
    figure = figure_of(value)
    return None if figure is None else Image.open(io.BytesIO(_figure_png(figure)))


def _figure_png(figure: Any, whole: bool = False) -> bytes:
    png, dpi = io.BytesIO(), max(FIGURE_DPI, figure.dpi)
    if not whole:
        dpi = min(dpi, LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(png, format="png", dpi=dpi, bbox_inches="tight", pil_kwargs={"compress_level": 3})
    return png.getvalue()


def _picture(image: "Image.Image", whole: bool) -> Content:
    name = "picture.png"
    if image.mode not in ("1", "L", "RGB", "RGBA", "I;16"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if not whole and (scale := LONGEST_SIDE / max(image.size)) < 1:
        name = f"picture, scaled down from {image.width} × {image.height}.png"
        image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3)
    return Content("picture", name, png.getvalue())
