"""Questions on real tables, which scikit-learn and statsmodels ship, saved with gaps and dirty cells."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
import yaml
from scipy import stats
from sklearn import datasets

QUESTIONS = yaml.safe_load(Path(__file__).with_name("tables.yaml").read_bytes())


def loaded(source: str) -> pd.DataFrame:
    if not hasattr(datasets, f"load_{source}"):
        frame = getattr(sm.datasets, source).load_pandas().data
        return frame.reset_index(names=frame.index.name or "date", drop=frame.index.dtype.kind == "i")
    options = {"scaled": False} if source == "diabetes" else {}
    bunch = getattr(datasets, f"load_{source}")(as_frame=True, **options)
    if "target_names" in bunch:
        return bunch.frame.assign(target=bunch.target_names[bunch.target])
    return bunch.frame


def tasks(half: str, folder: Path) -> Iterator[dict[str, Any]]:
    """A question with no file goes on in the conversation of the one before."""
    for name, table in QUESTIONS[half].items():
        random = np.random.default_rng(len(name))
        frame = loaded(table["source"]).rename(columns=table.get("rename", {}))
        frame = frame[table.get("columns", frame.columns)].convert_dtypes(convert_string=False)
        for column in table.get("gaps", ()):
            frame[column] = frame[column].mask(random.permutation(len(frame)) < 0.08 * len(frame))
        saved = frame.copy()
        for column, dirt in table.get("dirty", {}).items():
            dirty = saved[column].astype(object).map(eval(f"lambda v: {dirt}"), na_action="ignore")
            saved[column] = saved[column].astype(object).mask(random.random(len(frame)) < 0.2, dirty)
        saved.to_csv(folder / name, index=False, na_rep=table.get("gap", ""), sep=table.get("separator", ","))
        numbers = frame.select_dtypes("number").columns
        scope = {"df": frame.astype(dict.fromkeys(numbers, float)), "np": np, "stats": stats}
        for text, expression in table["questions"]:
            task = {"text": text.removeprefix("+ "), "answer": eval(expression, scope)}
            yield task | ({"follows": True} if text.startswith("+ ") else {"file": name})
