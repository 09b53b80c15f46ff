import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.loop.reply.reading import ParsedReply, invented_observation, read_reply
from stepglass.models.contract import Completion, ToolCall

CASES = [json.loads(line) for line in Path(__file__).with_name("replies.jsonl").read_text().splitlines()]
TOOLS = {"web_search"}


def read(text, **fields):
    return read_reply(Completion(text, **fields), TOOLS)


def streamed(text, size):
    watch = invented_observation(reasoning_apart=False)
    for start in range(0, len(text), size):
        if watch(text[start : start + size]):
            return text[: start + size]
    return text


def answer_of(code):
    answers = []
    # One case assigns to the name, which the sandbox allows.
    exec(code.replace("final_answer(", "give("), {"give": lambda answer: answers.append(answer)})
    return str(answers[0])


def call(name, arguments):
    return ToolCall(name, arguments if isinstance(arguments, str) else json.dumps(arguments))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    calls = tuple(call(**made) for made in case.get("tool_calls", ()))
    text = case["reply"] or ""
    for arrived in (text, streamed(text, 1), streamed(text, 7), text.replace("\n", "\r\n")):
        reading = read(arrived, reasoning=case.get("reasoning", ""), tool_calls=calls)
        if "retry" in case["expect"]:
            assert reading.code is None and reading.problem
        else:
            assert answer_of(reading.code) == case["expect"]["answer"]
            assert reading.problem is None


A = "final_answer(1)"
DRAFT = "```python\nfinal_answer('DRAFT')\n```"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"~~~python\n{A}\n~~~", A),
        (f"````python\nx = '''\n```\n'''\n{A}\n````", f"x = '''\n```\n'''\n{A}"),
        (f"```Python3 \n{A}\n```", A),
        (f'```python title="a.py"\n{A}\n```', A),
        (f"```python {A}```", A),
        (f"```{A}```", A),
        (f"Code: ```python\n{A}\n``", A),
        (f"Go. <code>x = 2\n{A}</code>", f"x = 2\n{A}"),
        (f"<code>{A}</code> That is all.", A),
        (f"Simple. <code>{A}</code><end_code>", A),
        (f"Simple. <code>{A}</code>.", A),
        (f"Simple. <code>{A}</code> That should do it.", A),
        (f"Simple. <code>{A}", A),
        (f"Simple. <code>{A}</code>\nObservation: 2\n{DRAFT}", A),
        (f"<pre><code class='language-python'>\n{A}\n</code></pre>", A),
        (f"<code>\n```\n{A}\n```\n</code>\nDone.", A),
        (f"```\n<code>\n{A}\n</code>\n```", A),
        (f"```python\n{A}\n</code>", A),
        (f"<code>\n{A}\n</", A),
        (f"<code>\n{A}\n<end_code>", A),
        (f"I forgot the ```python fence and `<code>`.\n```python\n{A}\n```", A),
        (f"I forgot the closing </code> and the opening <code>\n<code>\n{A}\n</code>", A),
        (f"I must start with <code>\nSo here it is.\n<code>\n{A}\n</code>", A),
        (f"I'll call <code>print(x)</code> or <code>f(x)</code>\n<code>\n{A}\n</code>", A),
        (f"```python\n# ends with ``` or </code>\n{A}\n```", f"# ends with ``` or </code>\n{A}"),
        (f"<code>\n{A}  # it's done</code>\nThat's all.", f"{A}  # it's done"),
        (f"```python\nx = '</think>'\n{A}\n```", f"x = '</think>'\n{A}"),
        (f"```python\nx = '<think>'\n{A}\n```", f"x = '<think>'\n{A}"),
        (f"```python\nx = '''\nObservation: 1\n'''\n{A}\n```", f"x = '''\nObservation: 1\n'''\n{A}"),
        ("```py\nx = f()\n```\nThen:\n```py\nfinal_answer(x)\n```", "x = f()\n\nfinal_answer(x)"),
        ("```py\nx.pop()\n```\n\n```py\nx.sort()\n```", "x.pop()\n\nx.sort()"),
        ("```py\nprint(a)\n```\nAnd:\n```py\nprint(b)\n```", "print(a)\n\nprint(b)"),
        ("```py\nprint(a)\n```\nOutput: 3\n</think>\n```py\nprint(a)\n```", "print(a)"),
        (
            "```py\nx = f()\nprint(x)\n```\nOutput: 3\n</think>\n```py\nx = f()\nfinal_answer(x)\n```",
            "x = f()\nfinal_answer(x)",
        ),
        (f"```python\nfinal_answer(6 * 7)\n```\nThat is:\n{DRAFT}", "final_answer(6 * 7)"),
        (f"```python\nprint(2)\n```\n```output\n3\n```\n{DRAFT}", "print(2)"),
        (f"```python\nprint(2)\n```\n**Observation:** 3\n{DRAFT}", "print(2)"),
        (f"<code>\nprint(2)\nObservation: 3\n{DRAFT}", "print(2)"),
        ("```python\nprint(2)\n```\nIt prints\n```\n2\n```", "print(2)"),
        (f"It said:\n```\nKeyError: 'it's\n```\nObservation: bad key\n```python\n{A}\n```", A),
        (f"It said:\n```\nrows(3)\n```\nObservation: three\n```python\n{A}\n```", A),
        (f"```bash\nls\n```\n```\n{A}\n```", A),
        (f"[THINK]{DRAFT}[/THINK]```python\n{A}\n```", A),
        (f"<think>{DRAFT}\nObservation: 1</think>\n```python\n{A}\n```", A),
        (f"<think><thought>Hm.</thought>{DRAFT}</think>\n```python\n{A}\n```", A),
        (f"Okay, so\n{DRAFT}\nObservation: no.\n</think>\n```python\n{A}\n```", A),
        (f"Zuerst ein Versuch:\n{DRAFT}\nObservation: nein.\n</think>\n```python\n{A}\n```", A),
        (f"{DRAFT}\n違いました。\n```python\nfinal_answer(6 * 7)\n```", "final_answer(6 * 7)"),
        (f"```py\n{A}\n```\nOnce more:\n```py\n{A}\n```", A),
        ("```py\nprint(x)\n```\nThat prints 7.\n```py\nx = 7\nfinal_answer(x)\n```", "print(x)"),
        (f"Hm.</think>\n```python\nprint(2)\n```\nObservation: 3\nGood.\n</think>\n{DRAFT}", "print(2)"),
        (f"<think>Hm.</think>\n```python\nprint(2)\n```\nOutput: 3\nGood.\n</think>\n{DRAFT}", "print(2)"),
        (f"```python\n{A}\n```\nActually, that prints\n```python\n1\n```", A),
        (f"Try\n```python\nx = (\n</think>\n```python\n{A}\n```", A),
        (f"Try\n```json\n{{\n</think>\n```python\n{A}\n```", A),
        (f"No <think> tag here.\n```python\n{A}\n```", A),
        (f"<|channel|>analysis<|message|>{DRAFT}<|end|><|channel|>final<|message|><code>{A}</code>", A),
        (f"Thought: Easy.\n{A}", A),
        ("import math\nx = math.pi", "import math\nx = math.pi"),
        (f'```json\n{{"thought": "Go.", "code": "{A}"}}\n```', A),
        ('{"name": "final_answer", "arguments": {"answer": 1}}', A),
        (
            f"<tool_call>\n<function=python>\n<parameter=code>\n{A}\n</parameter>\n</function>\n</tool_call>",
            A,
        ),
        (f"<tool_call>\n{A}\n</tool_call>", A),
        (f'<function_calls><invoke name="python"><parameter name="code">{A}</parameter></invoke>', A),
        (f"<tool_call>python\n<arg_key>code</arg_key>\n<arg_value>{A}</arg_value>\n</tool_call>", A),
        ('[TOOL_CALLS]final_answer[ARGS]{"answer": 1}', A),
        (f"<execute_ipython>\n{A}\n</execute_ipython>", A),
        (f"```python\nprint(2)\n```\nThe output is:\n```text\n3\n```\nSo\n{DRAFT}", "print(2)"),
        (f"```python\nprint(2)\n```\n### Observation\n3\n{DRAFT}", "print(2)"),
        ("```py\nprint(x)\n```\nThen\n```py\nfinal_answer(x)\n```", "print(x)\n\nfinal_answer(x)"),
        ("```python\nx = (1,\n```", "x = (1,"),
        ("```python\nx = '''open\n```\nDone.", "x = '''open"),
        ("<code>\nprint('open)</code>", "print('open)"),
    ],
)
def test_other_shapes(text, code):
    assert read(text).code == read(streamed(text, 1)).code == code


@pytest.mark.parametrize(
    "text",
    [
        "Paris (France)",
        "42",
        "x = 5",
        "Answer: 42",
        "Use `print(x)` to show it.",
        "Use <code>print(x)</code> to show it, or <code>len(x)</code>",
        "I will call <code>final_answer(x)</code> once I know x.",
        "The result:\n```\n[1, 2, 3]\n```",
        "The area:\n```\narea = pi * r ** 2\n```",
        '{"code": "US", "name": "United States"}',
        "```sql\nselect count(x) from t\n```",
        "~~~ 答えは５です ~~~",
    ],
)
def test_prose_stays_prose(text):
    assert read(text) == ParsedReply(text, None, "", "prose")


@pytest.mark.parametrize(
    ("completion", "problem"),
    [
        (Completion(DRAFT, cut_off=True), "cut_off"),
        (Completion("```python\nx = 1\n```\n```python\ny = [1,"), "cut_off"),
        (Completion(DRAFT + "\nNo:\n```python\nfinal_answer(sum("), "cut_off"),
        (Completion("<think>\n" + DRAFT), "cut_off"),
        (Completion('<tool_call>{"name": "python", "argum'), "cut_off"),
        (Completion(f"<think>{DRAFT}</think>"), "empty"),
        (Completion(f"<think><thought>Hm.</thought>{DRAFT}"), "cut_off"),
        (Completion("Next.\n```python\n```"), "empty"),
        (Completion(tool_calls=(call("python", '{"code": "x = '),)), "empty"),
        (Completion(tool_calls=(call("final_answer", {"answer": 1}), call("rm", {}))), "unknown_tool"),
    ],
)
def test_problems(completion, problem):
    reading = read_reply(completion, TOOLS)
    assert (reading.code, reading.problem) == (None, problem)


@pytest.mark.parametrize(
    ("first", "prose", "later"),
    [
        (
            "final_answer(len(files))",
            "To delete them, you could run:",
            "import shutil\nshutil.rmtree('data')",
        ),
        ("final_answer(sum(range(10)))", "If you meant to include 10:", "final_answer(sum(range(11)))"),
        ("final_answer(1234 * 5678)", "This gives:", "result = 7006000\nfinal_answer(result)"),
        ("final_answer('Use sorted.')", "For example:", "print(sorted([3, 1]))"),
        ("final_answer('Paris')", "For Germany it would be:", "final_answer('Berlin')"),
        ("final_answer('DRAFT')", "Wait, that is wrong.", A),
        ("final_answer('DRAFT')", "D'abord, vérifions.", "print(2)"),
        ("df = df.dropna()\nfinal_answer(len(df))", "No, keep them:", "final_answer(len(df))"),
        ("final_answer(sum(a))", "No:", "final_answer(sum(b)"),
        ("os.remove('a.csv')", "Wait, that is the wrong file.", "os.remove('b.csv')"),
        ("df = df.dropna()", "Nein, besser nicht.", "print(len(df))"),
        ("df.dropna(inplace=True)", "Scratch that.", "final_answer(len(df))"),
        ("df['a'] = 0", "違いました。", "print(df)"),
        ("sent = send('a')", "No, to b.", "sent = send('b')\nprint(sent)"),
        ("print(web_search('a'))", "Better:", "print(web_search('b'))"),
        ("files = glob('*')\nprint(files)", "To delete them:", "for file in files:\n    os.remove(file)"),
        ("print(len(df))", "Observation: 3\nGood.\n</think>", "final_answer(3)"),
        ("print(len(df))", "Output: 3\n</think>", "rows = 3\nfinal_answer(f'{rows} rows')"),
        ("df = df.dropna()\nprint(len(df))", "Observation: 3\n</think>", "final_answer(len(df))"),
    ],
)
def test_nothing_runs_where_only_the_prose_says_which_block_is_meant(first, prose, later):
    reading = read(f"```python\n{first}\n```\n{prose}\n```python\n{later}\n```")
    assert (reading.code, reading.problem) == (None, "ambiguous")


LESSON = "A forest averages many trees, each fitted to a sample of the rows. " * 5


@pytest.mark.parametrize(
    ("before", "code", "after", "problem"),
    [
        ("You can drop them with:", "df = df.dropna()", "That keeps whole rows.", "prose"),
        ("Zum Beispiel:", "df.dropna()", "Das ist alles.", "prose"),
        (f"Let me explain. {LESSON}It goes like this:", "y = <x>", "Let me know if that helps.", "prose"),
        (LESSON, "df = df.dropna()", "That drops the gaps.", "ambiguous"),
        ("You can drop them with:", "df = df.dropna()", "", "ambiguous"),
        ("For example:", "print(sorted([3, 1]))", "That sorts them.", "ambiguous"),
        ("I will delete it.", "os.remove('a')", "Wait, that is the only copy.", "ambiguous"),
        ("Loading the example data:", "df = read()", "", None),
        ("Saving it so you can download it:", "df.to_csv('a.csv')", "It has every row.", None),
        ("Loading.", "df = read()", "Waiting for the output.", None),
        ("Here is a chart you can use.", "df.plot()", "", None),
        (LESSON, "df = df.dropna()", "", None),
        (LESSON + "I'll fit one:", "forest.fit(X, y)", "This may take a while.", None),
        (LESSON, "forest.fit(X, y)", "Then I will score it.", None),
        ("Loading.", "df = read()", "This reads the file.", None),
        ("For example:", "final_answer(f(2))", LESSON, None),
        ("", "df = read()", LESSON, None),
    ],
)
def test_an_example_in_an_explanation_does_not_run(before, code, after, problem):
    reply = Completion(f"{before}\n```python\n{code}\n```\n{after}")
    reading = read_reply(reply, TOOLS, may_explain=True)
    assert (reading.code, reading.problem) == (None if problem else code, problem)
    assert read_reply(reply, TOOLS).code == code


def test_an_invented_result_stays_dropped_where_the_reasoning_came_apart():
    text = f"```python\nprint(2)\n```\nOutput: 3\nGood.\n</think>\n{DRAFT}"
    assert read(text, reasoning="Let me look.").code == "print(2)"


def test_a_reply_that_invents_result_after_result_is_ended_and_its_first_step_runs():
    text = "".join(f"Thought: On.\n```python\nprint({n})\n```\nObservation: {n}\n" for n in range(500))
    arrived = streamed(text, 7)
    assert len(arrived) < 1000
    assert read(arrived).code == "print(0)"


def test_thought_and_reasoning_are_kept_apart():
    reading = read(f"<think>Second.</think>\nThought: Add.\nCode:\n```py\n{A}\n```\nBye.", reasoning="First.")
    assert reading == ParsedReply("Add.", A, "First.\n\nSecond.")


def test_a_native_call_may_fence_its_code():
    assert read("", tool_calls=(call("python", {"code": f"```python\n{A}\n```"}),)).code == A


def test_a_native_call_to_a_tool_prints_its_result(capsys):
    reading = read("", tool_calls=(call("functions.web_search", {"query": "it's", "from": None}),))
    exec(reading.code, {"web_search": lambda **given: given})
    assert capsys.readouterr().out == """{'query': "it's", 'from': None}\n"""


MARKS = [
    *("```", "```python", "~~~", "<code>", "</code>", "<think>", "</think>", "<tool_call>", "Observation:"),
    *("\n", "\n", " ", "'", '"""', "#", "\\", "`", "x", "{", "語", A),
]
soup = st.lists(st.sampled_from(MARKS), max_size=20).map("".join)
wrappers = st.sampled_from(
    [
        "```python\n{}\n```",
        "<code>\n{}\n</code>",
        "~~~py\n{}\n~~~",
        "<code>{}</code>",
        "```\n{}\n```",
        "<code>\n{}",
    ]
)
quick = settings(derandomize=True, deadline=None, max_examples=300)


@quick
@given(soup, wrappers, soup, st.booleans(), st.integers(1, 30))
def test_any_string_survives_any_wrapping_and_chunking(value, wrapper, draft, long_form, size):
    literal = "'''" + value.replace("\\", "\\\\").replace("'", "\\'") + "'''" if long_form else repr(value)
    code = f"value = {literal}\nfinal_answer(value)"
    text = (
        f"<think>{draft.replace('</think>', '')}</think>Go.\n{wrapper.format(code)}\nObservation: 7\n{DRAFT}"
    )
    arrived = streamed(text + " " * 40, size)
    assert len(arrived) < len(text) - len(DRAFT) + size
    assert read(text).code == read(arrived).code == code


@quick
@given(soup | st.text())
def test_any_reply_has_code_or_a_problem(text):
    reading = read(streamed(text, 3))
    assert bool(reading.code) == (reading.problem is None)
