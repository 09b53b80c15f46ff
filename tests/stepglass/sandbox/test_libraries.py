"""The libraries that models reach for work as they are written."""

import pytest

from stepglass.sandbox.libraries import KNOWN, importable

FOREST = """
import threading, time, joblib
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
forest = RandomForestClassifier(5, n_jobs=-1, random_state=0)
score = cross_val_score(forest, *load_iris(return_X_y=True), n_jobs=-1).mean()
meeting = threading.Barrier(min(2, joblib.effective_n_jobs(-1)), timeout=20)
joblib.Parallel(n_jobs=-1, backend="loky")(joblib.delayed(meeting.wait)() for _ in range(2))
try:
    joblib.Parallel(n_jobs=2)(joblib.delayed(divmod)(1, n) for n in range(9))
except ZeroDivisionError:
    final_answer(bool(score > 0.9))
"""
USES = {
    "sklearn": FOREST,
    "threadpoolctl": "from sklearn.cluster import KMeans\n"
    "final_answer(len(set(KMeans(2).fit_predict([[0], [1], [9]]))) == 2)",
    "statsmodels": "import statsmodels.api as sm\n"
    "final_answer(bool(sm.OLS([2, 4], [1, 2]).fit().params[0] > 1.9))",
    "seaborn": "import seaborn as sns\nfinal_answer(len(sns.barplot(x=['a', 'b'], y=[1, 2]).patches) == 2)",
    "duckdb": "import duckdb, pandas as pd\nt = pd.DataFrame({'a': [1, 2]})\n"
    "final_answer(duckdb.sql('select sum(a) s from t').fetchone() == (3,))",
    "documents": """
import bs4, docx, networkx, pptx, xlsxwriter, os
from reportlab.platypus import Paragraph, SimpleDocTemplate
SimpleDocTemplate("a.pdf").build([Paragraph(bs4.BeautifulSoup("<b>Hi</b>", "lxml").text)])
docx.Document().save("a.docx"), pptx.Presentation().save("a.pptx"), xlsxwriter.Workbook("a.xlsx").close()
final_answer(sum(name.startswith("a.") for name in os.listdir()) == len(networkx.path_graph(4)))
""",
}


@pytest.fixture(scope="module")
def preloaded(host_with):
    host = host_with(parallel=7)  # its own fork server
    host.preload()
    return host


def test_all_that_the_model_is_told_of_is_installed():
    assert list(importable()) == KNOWN.split()


@pytest.mark.parametrize("name", USES)
def test_a_library_works_without_a_warning(preloaded, drive, name):
    box = drive(preloaded)
    assert box.answer(USES[name]) is True
    assert box.printed == ""


def test_parsers_fork_from_a_process_without_the_slow_libraries(preloaded):
    for _ in range(3):  # The first may have been forked before they were loaded.
        assert preloaded.isolate(eval, "'sklearn' in __import__('sys').modules") is False


def test_slow_libraries_are_loaded_beforehand(preloaded, drive):
    assert drive(preloaded).answer("import sys\nfinal_answer({'sklearn', 'seaborn'} <= set(sys.modules))")


def test_an_import_that_was_preloaded_lasts_into_a_worker_where_it_is_not(preloaded, host, drive):
    before = drive(preloaded)
    before.do("import scipy.stats")
    before.sandbox.release()
    assert drive(host).answer("import sys\nfinal_answer('scipy.stats' in sys.modules)")


def test_notebook_habits_do_no_harm(box):
    box.tools["_install"] = lambda *names: f"Asked for {names}"
    code = """%%time
%matplotlib inline
if True:
    !pip install -q a "b>=2"  # needed
%time text = '''
%matplotlib stays'''
1 / 0"""
    assert box.failure(code).line == 7
    assert box.printed == "Asked for ('a', 'b>=2')\n"
    assert box.answer("final_answer(text)") == "\n%matplotlib stays"


@pytest.mark.slow
def test_duckdb_groups_twenty_million_rows_within_the_memory_limit(host_with, drive):
    box = drive(host_with(memory_mb=1024, disk_mb=2048))
    rows = "select i % 1000 k, i v from range(20000000) t(i)"
    for name in ("big.parquet", "big.csv"):
        box.do(f"import duckdb\nduckdb.sql(\"copy ({rows}) to '{name}'\")")
        grouped = f"duckdb.sql(\"select k, count(*) n from '{name}' group by k\").df()"
        assert box.answer(f"final_answer({grouped}.n.tolist())") == [20_000] * 1000
