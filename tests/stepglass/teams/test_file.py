import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepglass.core.errors import Refused
from stepglass.teams.file import load_team
from stepglass.teams.team import Team

START = "root: boss\nagents:\n  boss:\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (START + "    instructions: x", r"line 4 \(agents.boss.instructions\).*Did you mean instruction\?"),
        (START + "    tools:\n      - web_search\n      - read_fiel", r"line 6 .*Did you mean read_file\?"),
        (START + "    sub_agents: [helpr]\n  helper: {}", r"line 4 .*Did you mean helper\?"),
        (START + "    tools: [a]\n  a:\n    tools: [boss]", "boss → a → boss is a cycle"),
        (START + "    instruction: Use {note}\n  a: {output_key: notes}", r"nothing sets \{note\}.*notes\?"),
        (START + "    instruction: Use {note}", "output_key: note"),
        (START + "    planning_interval: 0", "line 4 .*greater than 0"),
        (START + "    tools: []\n  boss: {}", "line 5: boss stands twice"),
        (START + "    tools: []\n  my-helper: {}", "line 5 .*letters, digits"),
        (START + "    tools: []\n  read_file: {}", "taken by a tool"),
        (START + "    tools: [a]\n  a: {sub_agents: [b]}\n  b: {}", "only a tool cannot hand off"),
        ("root: Boss\nagents: {boss: {}}", r"line 1 .*Did you mean boss\?"),
        ("rot: boss\nagents: {boss: {}}", r"Did you mean root\?"),
        ("root: !!python/object/apply:print [1]", "line 1: not valid YAML"),
        (START + "    instruction: Write post #1", "line 4: .*Put it in quotes"),
        (START + "    tools: [*]", "line 4: .*in quotes"),
        (START + "    sub_agents: [boss]", "to itself"),
        ("root: a\nagents:\n  - a", r"line 2 \(agents\).*not a list"),
        ("root: [", "not valid YAML"),
        ("", "must have the keys"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_a_suggestion(tmp_path, text, expected):
    (tmp_path / "team.yaml").write_text(text)
    with pytest.raises(Refused, match=expected):
        load_team(str(tmp_path / "team.yaml"), ["read_file", "web_search"])


@pytest.mark.parametrize("tools", ["a, b", "[a, b]", "\n      - name: a\n      - b"])
def test_lists_and_blanks_as_people_type_them(tmp_path, tools):
    (tmp_path / "team.yaml").write_text(f"{START}    tools: {tools}\n    sub_agents:\n  b:\n")
    assert load_team(str(tmp_path / "team.yaml"), ["a"]).agents["boss"].tools == ["a", "b"]


def test_a_file_from_windows_loads(tmp_path):
    (tmp_path / "team.yaml").write_bytes(
        (START + "    description: 翻訳\n").replace("\n", "\r\n").encode("utf-16")
    )
    assert load_team(str(tmp_path / "team.yaml"), []).agents["boss"].description == "翻訳"


def test_a_misspelt_bundled_team_is_suggested():
    with pytest.raises(Refused, match="Did you mean research"):
        load_team("reserch", [])


def test_only_names_in_braces_are_filled_in():
    team = Team(root="a", agents={"a": {"instruction": '{x} {y?} {"json": 1} {} {1}'}})
    assert team.instruction("a", {"x": "{y?}"}) == '{y?}  {"json": 1} {} {1}'


def test_transfers_go_to_children_parent_and_siblings_unless_disallowed():
    closed = {"disallow_transfer_to_parent": True, "disallow_transfer_to_peers": True}
    team = Team(root="a", agents={"a": {"sub_agents": ["b", "c"]}, "b": {}, "c": closed})
    assert [team.transfer_targets(name) for name in "abc"] == [["b", "c"], ["a", "c"], []]
    assert [team.active_agent(name) for name in ("b", "c", "gone", None)] == ["b", "a", "a", "a"]


WORDS = [
    "root",
    "agents",
    "tools",
    "sub_agents",
    "a",
    "b",
    "1",
    "{k}",
    ": ",
    "\n",
    "  ",
    "[",
    "]",
    "- ",
    "&x ",
    "*x",
    "? ",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(["", START, START + "    tools: "]), st.lists(st.sampled_from(WORDS), max_size=12))
def test_any_text_loads_or_is_refused(tmp_path_factory, start, words):
    (path := tmp_path_factory.getbasetemp() / "any.yaml").write_text(start + "".join(words))
    try:
        team = load_team(str(path), [])
    except Refused as refusal:
        assert "any.yaml" in str(refusal)
    else:
        assert team.root in team.agents
