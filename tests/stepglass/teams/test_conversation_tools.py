import json
import sys

from tests.stepglass_tools.remote import mcp_server
from tests.talk import cell, of, printed


def test_each_conversation_has_its_own_mcp_session(make_app, tmp_path):
    server = {"command": sys.executable, "args": [mcp_server.__file__], "tool_filter": ["surroundings"]}
    team = {"root": "a", "agents": {"a": {"tools": ["notes"]}}, "mcp_servers": {"notes": server}}
    (path := tmp_path / "team.yaml").write_text(json.dumps(team))
    app = make_app(team=str(path))
    ann, bob = app.create("ann"), app.create("bob")
    first, other, again = (printed(cell(chat, "notes()['pid']")) for chat in (ann, bob, ann))
    assert first == again != other
    ann.release_worker()
    assert "new session" in of(cell(ann, "notes()"), "step_ended")[0].notice
