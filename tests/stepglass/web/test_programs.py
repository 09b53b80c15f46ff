"""Other programs' real clients, over two turns with a file each way."""

import asyncio
import base64
import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import openai
import psutil
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

from tests.scripted import Scripted, code
from tests.serving import ROOT, Server
from tests.talk import cell, eventually, whole

pytestmark = pytest.mark.slow
FIRST = code("n = int(open('n.txt').read())\nprint('read', n)\nfinal_answer(n)", "Reading.")
SECOND = code(
    "from PIL import Image\nopen('out.txt', 'w').write(str(n * 7))\n"
    "final_answer(['Here.', Image.new('RGB', (n, 2)), 'out.txt'])"
)
SPIN = code("print('spinning')\nwhile True: pass")
NOTE = {"type": "file", "file": {"filename": "n.txt", "file_data": "data:text/plain;base64,Ng=="}}
OPENING = {"role": "user", "content": [{"type": "text", "text": "Read it."}, NOTE]}


def user(text):
    return {"role": "user", "content": text}


def width(content):
    return Image.open(io.BytesIO(content)).width


@pytest.fixture(scope="module")
def gradio(server):
    return Client(server.url, verbose=False)


@pytest.fixture
def note(tmp_path):
    (tmp_path / "n.txt").write_text("6")
    return tmp_path / "n.txt"


def client_of(server, key, **options):
    return openai.OpenAI(base_url=f"{server.url}v1", api_key=key, **options)


def say(client, *messages, **options):
    return client.chat.completions.create(model="assistant", messages=messages, **options).choices[0].message


def test_chat_streams_goes_on_and_gives_files(gradio, script, note):
    script.say(FIRST, SECOND)
    job = gradio.submit("Read it.", [handle_file(note)], api_name="/chat")
    *progress, (text, files, handle) = list(job)
    assert (text, files) == ("6", []) and "read 6" in progress[-1][0]
    text, (picture, out), again = gradio.predict("More.", conversation=handle, api_name="/chat")
    assert text.startswith("Here.") and again == handle
    assert Image.open(picture).width == 6 and out.endswith("/out.txt") and Path(out).read_text() == "42"


def test_a_handle_cannot_be_guessed_and_files_open_only_for_the_caller(server, script, gradio):
    script.say(code("open('名 #1.txt', 'w').write('mine')\nfinal_answer('名 #1.txt')"))
    _, [file], handle = Client(server.url, verbose=False, download_files=False).predict(
        "Go.", api_name="/chat"
    )
    assert httpx.get(file["url"]).text == "mine"
    elsewhere = httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2"))
    assert elsewhere.get(file["url"]).status_code == 404
    assert (
        elsewhere.get(f"{server.url}gradio_api/file={file['url']}", follow_redirects=True).status_code == 404
    )
    for wrong in (handle[:32], handle[:-1] + "g"):
        with pytest.raises(Exception, match="no conversation's handle"):
            gradio.predict("More.", conversation=wrong, api_name="/chat")


def test_cancelling_the_job_is_stop(gradio, script):
    script.say(SPIN, code("final_answer(1)"))
    job = gradio.submit("Spin.", api_name="/chat")
    handle = next(handle for text, _, handle in job if "Output" in text)
    job.cancel()

    def goes_on():
        with suppress(AppError):
            return gradio.predict("On.", conversation=handle, api_name="/chat")

    assert eventually(goes_on)[0] == "1" and "The user stopped this step" in whole(script.requests[-1])


def test_mcp_reports_progress_goes_on_and_returns_pictures_and_files(server, script):
    async def talk():
        async def note(progress, total, message):
            reported.append(message)

        async with (
            streamable_http_client(f"{server.url}gradio_api/mcp/") as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            [chat] = [tool.name for tool in (await session.list_tools()).tools if tool.name.endswith("chat")]
            given = {"message": "Read it.", "files": ["data:text/plain;name=n.txt;base64,Ng=="]}
            first = await session.call_tool(chat, given, progress_callback=note)
            handle = first.content[-1].text.rpartition("=")[2]
            refused = await session.call_tool(chat, {"message": "Read it.", "files": [__file__]})
            misnamed = await session.call_tool(chat, {"message": "Read it.", "file": given["files"][0]})
            assert misnamed.isError and misnamed.content[0].text.startswith("file:")
            assert "$ref" not in str([tool.inputSchema for tool in (await session.list_tools()).tools])
            return first, await session.call_tool(chat, {"message": "More.", "conversation": handle}), refused

    reported = []
    script.say(FIRST, SECOND)
    with ThreadPoolExecutor() as pool:
        first, second, refused = pool.submit(asyncio.run, talk()).result()
    assert first.content[0].text == "6" and "read 6" in " ".join(reported) and refused.isError
    _, picture, file, _ = second.content
    assert width(base64.b64decode(picture.data)) == 6 and base64.b64decode(file.resource.blob) == b"42"


def test_another_stepglass_gets_pictures_tables_and_files_as_values(server, script, make_app):
    chat = make_app(spaces=f"peer={server.url}").create("local")
    columns = "{'id': ['007', '=1'], 'x': [0.1 + 0.2, None], 'n': [1, 2]}"
    table = f"import pandas as pd\nfinal_answer(pd.DataFrame({columns}))"
    script.say(FIRST, SECOND, code(table), code("final_answer('Plain.')"))
    source = """open('n.txt', 'w').write('6')
handle = peer_chat('Read it.', ['n.txt'])[2]
_, (picture, out), _ = peer_chat('More.', conversation=handle)
frame = peer('A table.', 'n.txt')
final_answer(str([picture.size, open(out).read(), frame.to_dict('list'), peer('Words.')]))"""
    expected = "[(6, 2), '42', {'id': ['007', '=1'], 'x': [0.30000000000000004, nan], 'n': [1, 2]}, 'Plain.']"
    assert cell(chat, source)[-1].text == expected


def test_a_table_reaches_another_stepglass_with_its_types_or_else_as_a_file(server, script, make_app):
    chat = make_app(spaces=f"peer={server.url}").create("local")
    table = """import datetime, decimal, pandas as pd
table = pd.DataFrame({
    'n': pd.array([2**60 + 1, None], 'Int64'), 'zip': ['10001', '20002'], 'odd': ['nan', ''],
    'quoted': ["'-a", '-a'], 'at': pd.to_datetime(['2024-01-02', None], utc=True),
    'day': [datetime.date(2024, 1, 2)] * 2, 'sum': [decimal.Decimal('1.10')] * 2,
    'kind': pd.Categorical(['b', 'a'], ['b', 'a'], ordered=True),
}, pd.Index([7, 5], name='id'))
"""
    script.say(code(table + "final_answer(table)"), code(table + "final_answer(table.assign(n=[1, 'a']))"))
    source = (
        table + "pd.testing.assert_frame_equal(peer('Typed.'), table)\nfinal_answer(str(peer('Mixed.'))[-4:])"
    )
    assert cell(chat, source)[-1].text == ".csv"


def test_the_openai_package_streams_steps_and_goes_on_with_its_variables(server, script):
    client = client_of(server, "one")
    assert [model.id for model in client.models.list()][:2] == ["assistant", "desk"]
    script.say(FIRST, SECOND)
    system = {"role": "system", "content": "Be terse."}
    stream = client.chat.completions.create(
        model="assistant", messages=[system, OPENING], stream=True, stream_options={"include_usage": True}
    )
    *chunks, last = list(stream)
    deltas = [chunk.choices[0].delta for chunk in chunks]
    assert (
        "".join(delta.content or "" for delta in deltas) == "6"
        and chunks[-1].choices[0].finish_reason == "stop"
    )
    assert "read 6" in "".join(getattr(delta, "reasoning_content", "") for delta in deltas)
    assert last.usage.total_tokens == last.usage.prompt_tokens + last.usage.completion_tokens > 0
    kept = {"role": "assistant", "content": "<think>Steps.</think>\n6"}
    text = say(client, system, OPENING, kept, user("More.")).content
    picture, file = re.fullmatch(
        r"Here\.\n\n!\[.*\]\(data:image/png;base64,(.*)\)\n\n\[out.txt\]\((.*)\)", text
    ).groups()
    assert width(base64.b64decode(picture)) == 6 and httpx.get(file).text == "42"
    assert whole(script.requests[-1]).count("Be terse.") == 1


def test_litellm_goes_on_too(server, script):
    from stepglass.models.hosted.litellm_patches import litellm

    def complete(*messages):
        reply = litellm.completion(
            "openai/assistant", list(messages), api_base=f"{server.url}v1", api_key="lite"
        )
        return reply.choices[0].message

    script.say(FIRST, SECOND)
    first = complete(OPENING)
    assert "read 6" in first.reasoning_content
    assert "data:image/png" in complete(OPENING, first.model_dump(), user("More.")).content


def test_a_history_goes_on_only_for_its_caller_and_from_its_own_moment(server, script):
    mine, other = client_of(server, "mine"), client_of(server, "other")
    count = code("n = globals().get('n', 0) + 1\nfinal_answer(n)")
    script.respond = lambda _: count
    history = [user("Count."), say(mine, user("Count.")).model_dump(), user("Again.")]
    assert say(other, *history).content == say(mine, *history, user="someone else").content == "1"
    assert "User: Count.\n\nAssistant: 1" in whole(script.requests[-1])
    assert [say(mine, *history).content for _ in range(2)] == ["2", "2"]


def test_two_people_behind_one_key_never_share_a_conversation(server, script):
    client = client_of(server, "shared")
    script.say(
        *(code(f"secret = {n}\nfinal_answer('Hello.')") for n in (1, 2)),
        code("final_answer('secret' in globals())"),
    )
    replies = [say(client, user("Hi.")).model_dump() for _ in range(2)]
    assert say(client, user("Hi."), replies[0], user("On.")).content == "False"


def answered(text):
    return {"role": "assistant", "content": text}


def test_making_a_reply_again_never_opens_a_neighbours_conversation(server, script):
    client = client_of(server, "neighbours")
    peek = code("final_answer(globals().get('secret', 'none'))")
    script.say(code("secret = 'mine'\nfinal_answer('Hello.')"), peek)
    history = [user("Hi."), say(client, user("Hi.")).model_dump(), user("On.")]
    assert say(client, *history).content == "mine"
    script.say(code("secret = 'theirs'\nfinal_answer('Hello.')"), peek)
    say(client, user("Hi."))
    again = say(client, *history)
    assert again.content == "none" and "has no variables" in again.reasoning_content


def test_variables_outlast_a_reply_made_again_a_failed_turn_and_a_wrapped_question(server, script):
    def drawing(n):
        return code(f"from PIL import Image\nn = {n}\nfinal_answer(Image.new('RGB', (n, 2)))")

    client, peek = client_of(server, "again"), code("final_answer(n)")
    script.say(drawing(3), drawing(4), peek)
    first, _ = (say(client, user("Draw.")).content for _ in range(2))
    assert (
        say(client, user("Draw."), answered(first), user("Lost."), answered(""), user("On.")).content == "3"
    )
    chat = {"extra_headers": {"x-openwebui-chat-id": "1"}}
    script.say(drawing(5), peek)
    first = say(client, user("<context>Found.</context> Draw."), **chat).content
    assert say(client, user("Draw."), answered(first), user("On."), **chat).content == "5"


def test_content_is_the_text_as_it_is_unless_a_client_would_fetch_or_run_something(server, script):
    def content(source):
        script.say(code(f"from PIL import Image\nfinal_answer({source})"))
        return say(client_of(server, "exact"), user("Go.")).content

    for text in (
        "Use List<int> and fs[0](x).",
        '{"a": "<b>x_y</b>", "n": [1]}',
        "See [it](https://a.test/b).",
    ):
        assert content(repr(text)) == text
    assert "![" not in content("'See ![a](https://a.test/b.png) here.'")
    assert "<img" not in content("'See <img < src=//a.test/b.png> here.'")
    long = content("['word ' * 50_000, Image.new('RGB', (2, 2))]")
    assert long.count("word") == 50_000 and "data:image/png" in long


def test_what_a_caller_sends_arrives_as_it_was_or_is_refused(server, script):
    def file(data):
        return user(
            [{"type": "text", "text": "Go."}, {"type": "file", "file": {"filename": "a", "file_data": data}}]
        )

    client, content = client_of(server, "sender"), bytes(range(256)) * 20_000 + b"!"
    script.say(code("final_answer(open('a', 'rb').read() == bytes(range(256)) * 20_000 + b'!')"))
    elsewhere = user("Take (data: 3, 5, 8)."), answered("Taken.")
    assert (
        say(client, *elsewhere, file(base64.urlsafe_b64encode(content).decode().rstrip("="))).content
        == "True"
    )
    assert "(data: 3, 5, 8)" in whole(script.requests[-1])
    with pytest.raises(openai.BadRequestError, match="base64"):
        say(client, file("city,sold\nOslo,3\n"))


def test_the_system_message_is_passed_on_whenever_it_changes(server, script):
    client, talk = client_of(server, "system"), []
    script.respond = lambda _: code("final_answer('Yes.')")
    for language in ("French", "German", "French", "French"):
        talk.append(user("Go."))
        talk.append(answered(say(client, {"role": "system", "content": f"In {language}."}, *talk).content))
    assert re.findall("In (French|German)", whole(script.requests[-1])) == ["French", "German", "French"]


def test_a_caller_that_leaves_stops_its_run(server, script):
    script.say(code("import os\nprint('pid', os.getpid(), 'is on')\nwhile True: pass"))
    steps = ""
    with client_of(server, "gone").chat.completions.create(
        model="assistant", messages=[user("Go.")], stream=True
    ) as stream:
        while not (found := re.search(r"pid (\d+) is on", steps)):
            steps += getattr(next(stream).choices[0].delta, "reasoning_content", "")
    eventually(lambda: psutil.Process(int(found[1])).status() == psutil.STATUS_STOPPED)


def test_errors_have_openais_shapes(server, script):
    client = client_of(server, "errors")
    with pytest.raises(openai.NotFoundError) as unknown:
        client.chat.completions.create(model="gpt", messages=[user("Hi.")])
    assert unknown.value.code == "model_not_found" and client.models.retrieve("desk").id == "desk"
    for message in (
        {"role": "assistant", "content": "a"},
        user(""),
        user([{"type": "file", "file": {"file_id": "a"}}]),
    ):
        with pytest.raises(openai.BadRequestError):
            say(client, message)
    with pytest.raises(openai.BadRequestError, match="ALLOW_HOSTS"):
        say(client, user([{"type": "image_url", "image_url": {"url": script.url}}]))
    with pytest.raises(openai.InternalServerError, match="script has run out"):
        say(client, user("Hi."))
    assert len(script.requests) == 1
    with pytest.raises(openai.APIError, match="script has run out"):
        list(client.chat.completions.create(model="assistant", messages=[user("Hi.")], stream=True))
    for headers in ({"origin": "https://foreign.test"}, {"host": "foreign.test"}):
        assert httpx.get(f"{server.url}v1/models", headers=headers).status_code == 403


def test_all_of_them_obey_the_password_the_quotas_and_the_expiry(tmp_path):
    file = code("open('a.txt', 'w').write('a')\nfinal_answer('a.txt')")
    settings = {
        "public": "true",
        "password": "sesame",
        "visitor_runs": 2,
        "expiry_days": 6 / 86_400,
        "idle_seconds": 1,
    }
    with Scripted(file, file) as model, Server(model, tmp_path, **settings) as server:
        with pytest.raises(openai.AuthenticationError):
            client_of(server, "wrong").models.list()
        gradio = Client(server.url, auth=("any", "sesame"), verbose=False)
        _, [path], handle = gradio.predict("Go.", api_name="/chat")
        assert Path(path).read_text() == "a"
        link = re.search(r"\((.*)\)", say(client_of(server, "sesame"), user("Go.")).content)[1]
        assert httpx.get(link).status_code == 401
        with pytest.raises(openai.RateLimitError, match="2 runs an hour"):
            say(client_of(server, "sesame", max_retries=0), user("Go."))
        eventually(lambda: httpx.get(link, headers={"authorization": "Bearer sesame"}).status_code == 404)
        with pytest.raises(AppError, match="expired"):
            gradio.predict("On.", conversation=handle, api_name="/chat")


def test_the_manuals_examples_run(server, script, tmp_path):
    manual = (ROOT / "docs/api.md").read_text()
    examples = [
        one for one in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "127.0.0.1:7860" in one
    ]
    (tmp_path / "sales.csv").write_text("region,sold\nNorth,2\n")
    script.respond = lambda _: code("final_answer('Answered.')")
    program = "\n".join(examples).replace("http://127.0.0.1:7860", server.url.rstrip("/"))
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert len(examples) == printed.splitlines().count("Answered.") == 4
