"""How tables, images and figures are shown. Used in the worker, and in the server for final answers."""

import io
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from stepglass.core.types import Table
from stepglass.sandbox.contract import Picture
from stepglass_tools.base.tables import with_index

if TYPE_CHECKING:
    from PIL import Image

ROWS, COLUMNS, CELL_CHARACTERS = 100, 40, 500
LONGEST_SIDE = 2400
FIGURE_DPI = 120


def is_a(value: Any, module: str, name: str) -> bool:
    """isinstance that imports nothing: no value has a class that is not loaded yet."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def shown(value: Any) -> Picture | Table | None:
    if is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series"):
        return _table(value)
    if is_a(value, "PIL.Image", "Image"):
        return _picture(value) if all(value.size) else None
    figure = figure_of(value)
    return None if figure is None else Picture(_figure_png(figure))


def figure_of(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__ == "matplotlib.pyplot":
        value = value.gcf()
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


def _figure_png(figure: Any) -> bytes:
    png = io.BytesIO()
    dpi = min(FIGURE_DPI, LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(png, format="png", dpi=dpi, bbox_inches="tight", pil_kwargs={"compress_level": 3})
    return png.getvalue()


def _picture(image: "Image.Image") -> Picture:
    if image.mode not in ("1", "L", "RGB", "RGBA", "I;16"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if (scale := LONGEST_SIDE / max(image.size)) < 1:
        image = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=3)
    return Picture(png.getvalue())


def _table(value: Any) -> Table:
    corner = with_index(value, keep_row_numbers=True).iloc[:ROWS, :COLUMNS]
    cells = [_cells(column.array) for _, column in corner.items()]
    shape = value.shape if value.ndim == 2 else (len(value), 1)
    return Table(list(map(_label, corner.columns)), [list(row) for row in zip(*cells, strict=True)], shape)


def _label(name: Any) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(str(part) for part in parts if part is not None).strip()[:CELL_CHARACTERS]


def _cells(column: Any) -> list[str]:
    if column.dtype.kind == "M":
        texts = list(column.astype(str))  # leaves out the time where every one is midnight
    else:
        texts = [_number(cell) if isinstance(cell, float) else str(cell) for cell in column]
    return ["" if gap else text[:CELL_CHARACTERS] for text, gap in zip(texts, column.isna(), strict=True)]


def _number(value: float) -> str:
    """Enough digits for the cents of a large sum, and few enough to read a fraction."""
    return f"{value:.15g}" if abs(value) >= 1e7 else f"{value:.9g}"
