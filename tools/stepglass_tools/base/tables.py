"""Whether a table's index means something. It imports no pandas, as only those who hold a table call it."""

from typing import Any

COUNTS = ("count", "proportion")  # what value_counts calls its result


def with_index(table: Any, keep_row_numbers: bool = False) -> Any:
    """The DataFrame or Series as a DataFrame in which an index that means something is among the columns.

    Whole numbers with no name may be years, or the rows that a filter left. A person can tell which, so
    `keep_row_numbers` keeps them under an empty heading, unless they only count a DataFrame's rows.
    """
    frame = table.to_frame("value" if table.name is None else table.name) if table.ndim == 1 else table
    index = frame.index
    named = any(name is not None for name in index.names)
    if not named and (index.empty or index.dtype.kind in "iu"):
        counts_rows = index.empty or (index.min() == 0 and index.max() == len(index) - 1 and index.is_unique)
        if table.ndim == 1 and not index.empty:  # a Series has nothing else to name its values by
            counts_rows &= (
                type(index).__name__ == "RangeIndex" and index.step == 1 and table.name not in COUNTS
            )
        if counts_rows or not keep_row_numbers:
            return frame
    names = ["" if name is None else name for name in index.names] if keep_row_numbers else None
    return frame.reset_index(names=names, allow_duplicates=True)
