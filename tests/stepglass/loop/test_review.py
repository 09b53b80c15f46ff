"""What the harness does about a model's slips, and for small models."""

import pandas as pd
import pytest

from stepglass.core.errors import Refused
from stepglass.core.options import Access
from stepglass.core.settings import Settings
from stepglass.loop.prompt import prompt_for
from stepglass.models.choose import open_model
from stepglass.models.contract import ModelChoice
from stepglass.models.embedded import default
from stepglass.runtime.model_policy import ModelPolicy
from tests.scripted import code
from tests.talk import ask, cell, of, printed, whole

TABLE = "import pandas as pd\ndf = pd.DataFrame({'a': [1, 2, 4], 'b': [2, 1, 5]})\n"


def test_what_is_plainly_no_answer_goes_back_once(chat, model):
    for value in (
        "float('nan')",
        "f'It is {df.a[df.a > 9].mean():.2f}.'",
        "None",
        "df[df.a > 9]",
        "df.corr()",
    ):
        model.say(code(f"{TABLE}final_answer({value})"), code("final_answer(7)"))
        assert ask(chat)[-1].text == "7" and "sent back once" in model.last_text()
    model.say(*[code("final_answer([])")] * 2)
    assert ask(chat)[-1].text == "[]"


def test_an_answer_that_only_looks_like_none_stands(chat, model):
    for value in (0, False, "None", "Ask Nan for a banana."):
        model.say(code(f"final_answer({value!r})"))
        assert ask(chat)[-1].text == str(value)


def test_a_program_that_has_failed_runs_again_only_after_another_has_worked(chat, model):
    program = "print('tried')\nfinal_answer(n)"
    model.say(code(program), code(f"# Once more.\n{program}"), code("n = 3"), code(program))
    events = ask(chat)
    assert printed(events) == "tried\n" * 2 and events[-1].text == "3"
    assert "did not run again" in of(events, "step_ended")[1].notice


def test_a_small_served_model_gets_examples_columns_and_a_first_look(make_app, model, tmp_path):
    (table := tmp_path / "a.csv").write_text("kind;n;x\nOwl;1;\nowl;5;2.5\nTit;3;1.5\n")
    (page := tmp_path / "it's.html").write_text("<p>The herons are seven.</p>")
    model.say(code("final_answer(3 + 4)"))
    events = ask(make_app(small_model=True).create("local"), "How many?", [table, page])
    said = whole(model.requests[0])
    assert events[-1].text == "7" and "herons are seven" in said and "Write a slogan" in said
    assert "kind: str, the same words in upper and lower case (Owl | owl | Tit); n: int (1 to 5)" in said
    assert "x: float, 1 missing" in said and "doc = read_file" not in said


@pytest.mark.parametrize(
    ("id", "api_base", "small"),
    [
        ("ollama_chat/llama3.2:3b", None, True),
        ("ollama_chat/qwen3:8b", None, False),
        ("openai/SmolLM3-3B-Q4_K_M.gguf", "http://127.0.0.1:1", True),
        ("openai/glm-4-9b-chat-1m", "http://127.0.0.1:1", False),
        ("openrouter/mistralai/ministral-3b", None, False),
    ],
)
def test_a_served_model_is_small_by_its_name(id, api_base, small):
    assert open_model(ModelChoice(id, api_base)).small is small


def test_the_default_gives_way_to_a_smaller_one_where_memory_is_short(monkeypatch):
    policy = ModelPolicy(Settings(model=""))
    monkeypatch.setattr("stepglass.runtime.model_policy.default_model", default.default_model.__wrapped__)
    for free, expected in ((32e9, default.BEST), (4e9, default.SMALLER)):
        monkeypatch.setattr(default, "free_memory", lambda free=free: free)
        for stored in ("", *default.DEFAULT_IDS):
            chosen = policy.chosen(stored, Access())
            assert (chosen.id, chosen.window) == (expected.id, expected.window)
    with pytest.raises(Refused, match="not offered"):
        policy.chosen("local/someone/else-3B", Access())


def test_the_model_learns_which_column_holds_a_value_that_the_message_names(chat, model, tmp_path):
    firms = [*(f"Firm {n}" for n in range(20)), "US Steel", "IBM", "Bm"]
    (table := tmp_path / "a.csv").write_text("firm,n\n" + "".join(f"{firm},1\n" for firm in firms))
    model.say(code("final_answer(7)"))
    ask(chat, "Did ibm invest more than US Steel?", [table])
    assert "firm: str (US Steel | IBM | …)" in whole(model.requests[0])


def test_a_small_models_typed_number_goes_back_once_unless_it_was_printed(make_app, model):
    chat = make_app(small_model=True).create("local")
    model.say(code("print(1308)\nfinal_answer(0)"), code("final_answer(1308)"))
    assert ask(chat)[-1].text == "1308" and "was guessed" in model.last_text()
    model.say(code("print('It is 1,308.')"), code("final_answer(1308)"))
    assert ask(chat)[-1].text == "1308" and "was guessed" not in model.last_text()


def test_a_small_models_reply_begins_with_the_table_in_one_letter_case(chat, model, tmp_path):
    (table := tmp_path / "a.csv").write_text("the 'kind',place\nOwl,A\nowl,B\nTit,C\n")
    model.say(code("final_answer(1)"))
    (file,) = of(ask(chat, "How many owls?", [table]), "message")[0].files
    begun = prompt_for(small=True).prefill(file, 0).removeprefix("```python\n")
    assert "['owl', 'owl', 'tit'] ['A', 'B', 'C']" in printed(
        cell(chat, f"{begun}print(*df.T.values.tolist())")
    )


def test_mixed_case_is_told_of_a_column_of_any_text_type(chat, model, tmp_path):
    pd.DataFrame({"kind": pd.Categorical(["Owl", "owl", "Tit"])}).to_parquet(table := tmp_path / "a.parquet")
    model.say(code("final_answer(1)"))
    ask(chat, "How many owls?", [table])
    assert "kind: category, the same words in upper and lower case" in whole(model.requests[0])
