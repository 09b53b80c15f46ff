import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from smolagents import AgentImage, tool

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.schema import REQUIRED, Parameter, function_of, type_of
from stepglass_tools.catalog import BUNDLED, as_function, catalog
from tests.serving import ROOT

TOOL_CLASS = """
from smolagents import Tool

class Twice(Tool):
    name, description, output_type = "twice", "Doubles.", "integer"
    inputs = {"n": {"type": "integer", "description": "A number"}}

    def forward(self, n):
        return 2 * n
"""


def test_the_bundled_tools_load_without_heavy_libraries():
    program = (
        "import sys, stepglass_tools.remote.mcp, stepglass_tools.catalog as c; print(*c.catalog(None));"
        "print({'torch', 'pandas', 'gradio', 'ddgs', 'av', 'mcp'} & set(sys.modules))"
    )
    names, heavy = subprocess.check_output(
        [sys.executable, "-c", program], cwd=BUNDLED.parent, text=True
    ).splitlines()
    assert {"ask_about_image", "ask_model", "read_file", "transcribe", "wikipedia"} <= set(names.split())
    assert heavy == "set()"


def test_the_manual_s_example(tool_context, tmp_path):
    manual = (ROOT / "docs/tools.md").read_text()
    (tmp_path / "count_words.py").write_text(
        re.search(r"```python\n(# count_words.py.*?)```", manual, re.S)[1]
    )
    count = catalog(tmp_path)["count_words"]
    assert count.signature == "(path: Path, shortest: int = 1) -> int"
    assert count(tool_context.folder.add("a.txt", b"a bb ccc"), shortest=2) == 2
    with pytest.raises(ToolError, match="outside the working folder"):
        count("../count_words.py")
    with pytest.raises(ToolError, match=r"Call it as count_words\(path"):
        count(file="a.txt")


@pytest.mark.parametrize(
    "source",
    [
        TOOL_CLASS,
        TOOL_CLASS + "tool = Twice()",
        "from os.path import join\nfrom _beside import plus\ndef other(): pass\n"
        'def twice(n: int):\n "Doubles."\n return plus(n, n)',
        'async def twice(n: int) -> int:\n """Doubles.\n\n More words."""\n return 2 * n',
        "from smolagents import tool\n@tool\ndef twice(n: int) -> int:\n"
        ' """Doubles.\n\n Args:\n  n: It\n """\n return 2 * n',
    ],
)
def test_ways_to_write_a_tool(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "_beside.py").write_text("def plus(a, b): return a + b")
    tools = catalog(tmp_path)
    assert tools.keys() - catalog(None).keys() == {"twice"}
    assert tools["twice"](4) == 8
    assert tools["twice"].description.startswith("Doubles.")
    assert "More" not in tools["twice"].description


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(:", "SyntaxError"),
        ("\nimport no_such_module", "line 2: ModuleNotFoundError"),
        ("def f(a: int): pass", "needs a docstring"),
        ('def f(a): "Does."', "needs a type for a"),
    ],
)
def test_a_broken_file_is_named(tmp_path, source, cause):
    (tmp_path / "broken.py").write_text(source)
    with pytest.raises(ToolError, match=rf"broken\.py.*{cause}"):
        catalog(tmp_path)


@pytest.mark.parametrize("package", ["", ".", "kit."])
def test_a_tools_folder_is_a_package(tmp_path, shared_sandboxes, monkeypatch, package):
    monkeypatch.setattr(sys, "path", sys.path[:])
    files = {
        "__init__.py": "",
        "rates.py": "FACTOR = 2",
        "sums.py": f'from {package}rates import FACTOR\ndef scaled(n):\n "No tool."\n return FACTOR * n',
        "made.py": TOOL_CLASS + "twice = Twice()",
        "again.py": f"from {package}made import twice\nfrom {package}sums import scaled\n"
        'def again(n: int):\n "Doubles twice."\n return twice(scaled(n))',
        "apart.py": f"from {package}sums import scaled\nfrom stepglass import current\n"
        'def apart():\n "Gives its helper."\n return scaled',
    }
    (tmp_path / "kit").mkdir()
    for name, source in files.items():
        (tmp_path / "kit" / name).write_text(source)
    tools = catalog(tmp_path / "kit")
    assert tools.keys() - catalog(None).keys() == {"twice", "again", "apart"}
    assert tools["again"](3) == 12
    assert shared_sandboxes.isolate(tools["apart"](), 4) == 8


def test_a_folder_named_like_a_library_does_not_hide_it(tmp_path):
    (tmp_path / "json").mkdir()
    (tmp_path / "json" / "dump.py").write_text('import json\ndef dump():\n "Dumps."\n return json.dumps([])')
    assert catalog(tmp_path / "json")["dump"]() == "[]"


def test_a_missing_folder():
    with pytest.raises(ToolError, match="does not exist"):
        catalog(Path("no/such/folder"))


def test_a_smolagents_tool_takes_and_gives_plain_pictures(tool_context):
    @tool
    def widen(picture: Image.Image, by: int = 2) -> Image.Image:
        """Widens.

        Args:
            picture: What to widen
            by: How much
        """
        return AgentImage(picture.resize((picture.width * by, picture.height)))

    function = as_function(widen)
    assert function.signature == "(picture: Image, by: int = 2) -> Image"
    Image.new("RGB", (3, 3)).save(tool_context.folder.root / "a.png")
    wide = function("a.png")
    assert (type(wide), wide.size) == (Image.Image, (6, 3))


WORDS = st.text(max_size=8) | st.sampled_from(["from", "2x", 'a"""b', "x-y"])
SCHEMAS = st.recursive(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["string", "number", "odd"])}, optional={"minimum": st.floats()}
    )
    | st.fixed_dictionaries({"enum": st.lists(WORDS | st.integers(), max_size=25)})
    | st.just({"$ref": "#"}),
    lambda inner: (
        st.fixed_dictionaries({"type": st.just("array"), "items": inner})
        | st.fixed_dictionaries({"anyOf": st.lists(inner, max_size=3)})
        | st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(WORDS, inner, max_size=3)}
        )
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.dictionaries(WORDS, st.tuples(SCHEMAS, WORDS | st.just(REQUIRED)), max_size=4))
def test_any_schema_gives_a_python_signature_and_keeps_its_order(fields):
    parameters = [Parameter(key, type_of(schema), default, key) for key, (schema, default) in fields.items()]
    function = function_of("f", parameters, "str", "Does.", dict)
    compile(ast.parse(f"def f{function.signature}: pass"), "signature", "exec")
    assert function(*range(len(fields))) == {key: place for place, key in enumerate(fields)}
    assert '"""' not in function.description
