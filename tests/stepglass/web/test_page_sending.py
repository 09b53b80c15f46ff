"""The message box in a real browser: steering, attachments, and a network that is slow or gone."""

import re

import pytest
from playwright.sync_api import expect

from stepglass_tools.media.audio import decode
from tests.scripted import Say, code
from tests.serving import attach, press, send, visit, with_latency
from tests.stepglass.web.test_chat import HOLD, release
from tests.talk import eventually, whole

pytestmark = pytest.mark.slow
SETTINGS = {"upload_mb": 1, "GRADIO_TEMP_DIR": "uploads"}
READ = code(
    "from pathlib import Path\n"
    "final_answer(sorted(f'{p}={p.read_text()}' for p in Path().rglob('*.txt') if p.parts[0] != '.tmp'))"
)
TRANSFER = """(name) => {
    const data = new DataTransfer();
    data.items.add(new File(["given"], name));
    return data;
}"""


@pytest.fixture
def memo(tmp_path):
    (path := tmp_path / "memo.txt").write_text("heron")
    return path


def test_a_message_in_mid_run_waits_and_is_heard(page, script, server, memo):
    script.say(code(f"print('held')\n{HOLD}"), READ)
    send(page, "Count sheep.")
    expect(page.locator(".sg-log")).to_have_text("held")
    attach(page, memo)
    send(page, "Goats instead.")
    expect(page.locator(".sg-waiting")).to_contain_text("Waiting")
    release(server, page)
    expect(page.locator(".sg-answer")).to_contain_text("memo.txt=heron")
    expect(page.locator(".sg-waiting")).to_be_empty()
    assert "Goats instead." in script.last_text()


def test_one_sent_during_the_last_step_is_answered_next(page, script, server):
    script.say(code(f"print('held')\n{HOLD}\nfinal_answer('sheep')"), code("final_answer('goats')"))
    send(page, "Count sheep.")
    expect(page.locator(".sg-log")).to_have_text("held")
    send(page, "Goats too.")
    expect(page.locator(".sg-waiting")).to_be_visible()
    release(server, page)
    expect(page.locator(".sg-answer")).to_contain_text(["sheep", "goats"])
    expect(page.locator(".sg-user")).to_have_text(["Count sheep.", "Goats too."])


def test_a_waiting_message_can_be_withdrawn_also_after_a_stop(page, script):
    script.say(code(f"print('held')\n{HOLD}"), code("final_answer('sheep')"))
    send(page, "Count sheep.")
    expect(page.locator(".sg-log")).to_have_text("held")
    send(page, "Goats too.")
    press(page, "Withdraw")
    expect(page.locator("#message textarea")).to_have_value("Goats too.")
    expect(page.locator(".sg-user")).to_have_count(1)
    send(page, "Hens too.")
    expect(page.locator(".sg-waiting")).to_contain_text("Waiting")
    press(page, "Stop")
    expect(page.locator(".sg-waiting")).to_contain_text("Not read")
    press(page, "Withdraw")
    expect(page.locator(".sg-user")).to_have_count(1)
    press(page, "Continue")
    expect(page.locator(".sg-answer")).to_be_visible()
    assert "Goats" not in (told := whole(script.requests[-1])) and "Hens" not in told


def test_each_chat_keeps_its_own_draft(page, script, memo):
    script.respond = lambda _: READ
    box, chips = page.locator("#message textarea"), page.locator(".thumbnail-item")
    send(page, "Apples")
    expect(page.locator(".sg-answer")).to_be_visible()
    box.fill("For apples.")
    attach(page, memo)
    press(page, "Retry")
    expect(page.locator(".sg-arrows")).to_contain_text("2/2")
    expect(box).to_have_value("For apples.")
    press(page, "New chat")
    expect(box).to_have_value("")
    expect(chips).to_have_count(0)
    box.fill("For a new chat.")
    page.reload()
    expect(box).to_have_value("For a new chat.")
    page.get_by_role("link", name="Apples").click()
    expect(box).to_have_value("For apples.")

    held = []
    page.route("**/stepglass/send", lambda route: held.append(route), times=1)
    press(page, "Send")
    press(page, "New chat")
    eventually(lambda: page.wait_for_timeout(20) or held)[0].abort()
    expect(page.locator("#trouble")).to_contain_text("In the chat that you left")
    expect(box).to_have_value("For a new chat.")
    page.get_by_role("link", name="Apples").click()
    press(page, "Send")
    expect(page.locator(".sg-answer").last).to_contain_text("memo.txt=heron")


def test_the_model_is_told_of_a_stop(page, script):
    script.say(Say("Deleting " * 500, pace=0.05), code("final_answer(4)"))
    send(page, "Delete everything.")
    expect(page.locator(".sg-draft")).to_contain_text("Deleting")
    press(page, "Stop")
    expect(page.locator(".sg-step")).to_contain_class("cut")
    send(page, "What is 2 + 2?")
    expect(page.locator(".sg-answer")).to_be_visible()
    assert "pressed Stop" in whole(script.requests[-1])


def test_a_slow_send_shows_and_is_never_called_lost(page, script):
    script.say(code("final_answer('arrived')"))
    held = []
    page.clock.install()
    page.route("**/stepglass/send", lambda route: held.append(route))
    send(page, "Slowly.")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.clock.fast_forward("02:00")
    expect(page.locator("#trouble")).to_be_empty()
    eventually(lambda: page.wait_for_timeout(20) or held)[0].continue_()
    expect(page.locator(".sg-answer")).to_contain_text("arrived")
    expect(page.locator("#message textarea")).to_have_value("")


def test_an_upload_shows_its_progress_and_cancelling_leaves_nothing(page, server, tmp_path):
    (file := tmp_path / "slow.bin").write_bytes(bytes(900_000))
    attach(page, file)
    with_latency(page, 20, upload=100_000)
    send(page, "Go.")
    expect(page.locator("#outbox")).to_contain_text(re.compile(r"Uploading: [3-7]\d%"))
    [part] = (path for path in server.folder.glob("uploads/*") if path.is_file())
    press(page, "Cancel")
    expect(page.locator("#attachments")).to_have_text("slow.bin")
    expect(page.locator("#message textarea")).to_have_value("Go.")
    eventually(lambda: not part.exists())


def test_a_message_whose_receipt_is_lost_counts_once(page, script):
    script.respond = lambda _: code("final_answer('arrived')")
    page.route("**/stepglass/send", lambda route: route.fetch() and route.abort(), times=1)
    send(page, "Once.")
    expect(page.locator("#message textarea")).to_have_value("Once.")
    press(page, "Send")
    expect(page.locator(".sg-answer")).to_contain_text("arrived")
    expect(page.locator("#conversations a")).to_have_text(["Once."])
    assert len(script.requests) == 1


def test_with_latency_two_quick_messages_go_to_one_chat(page, script):
    script.respond = lambda _: code("final_answer('done')")
    with_latency(page, 250)
    send(page, "First.")
    send(page, "Second.")
    expect(page.locator(".sg-user")).to_have_text(["First.", "Second."])
    expect(page.locator("#conversations a")).to_have_text(["First."])


def test_attachments_outlast_a_lost_network_a_reload_and_a_restart(page, script, server, memo):
    script.say(READ)
    attach(page, memo)
    page.route("**/stepglass/send", lambda route: route.abort(), times=1)  # after the upload
    send(page, "Read it.")
    expect(page.locator("#trouble")).to_contain_text("not answering")
    server.kill()
    server.start()
    page.reload()
    expect(page.locator("#attachments")).to_have_text("memo.txt")
    press(page, "Send")
    expect(page.locator(".sg-answer")).to_contain_text("memo.txt=heron")
    expect(page.locator(".sg-user")).to_contain_text("Read it.")


def test_a_file_that_the_browser_could_not_keep_holds_the_message_back(page, script, memo):
    attach(page, memo)
    page.add_init_script("Object.defineProperty(window, 'indexedDB', {value: undefined})")
    page.reload()
    send(page, "Read it.")
    expect(page.locator("#trouble")).to_contain_text("has not kept memo.txt")
    assert not script.requests


def test_dropped_pasted_and_a_folder_arrive_and_an_oversized_one_alone_does_not(page, script, memo, tmp_path):
    script.say(READ)
    for name in ("notes/2026/a.txt", "notes/b.txt", "notes/.git/c.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("same")
    (large := tmp_path / "large.txt").write_bytes(bytes(2**20 + 1))
    attach(page, [large, memo])
    expect(page.locator("#trouble")).to_contain_text("large.txt is over the limit of 1 MB")
    (tmp_path / "dropped").mkdir()
    (tmp_path / "dropped/d.txt").write_text("given")
    devtools, dragged = page.context.new_cdp_session(page), [str(tmp_path / "dropped")]
    for kind in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": dragged, "dragOperationsMask": 1}
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 100, "y": 500, "data": data})
    page.evaluate(
        "(clipboardData) => dispatchEvent(new ClipboardEvent('paste', {clipboardData}))",
        page.evaluate_handle(TRANSFER, "pasted.txt"),
    )
    page.locator("#folder").set_input_files(tmp_path / "notes")
    expect(page.locator(".thumbnail-item")).to_have_count(4)
    send(page, "")
    files = [
        "dropped/d.txt=given",
        "memo.txt=heron",
        "notes/2026/a.txt=same",
        "notes/b.txt=same",
        "pasted.txt=given",
    ]
    expect(page.locator(".sg-answer .words")).to_have_text(str(files))


def test_a_message_names_only_its_senders_uploads_and_plain_names(page, script, server, memo):
    def sent(path, name):
        data = {"text": "Go.", "files": [{"path": str(path), "name": name}]}
        return page.request.post(f"{server.url}stepglass/send", data=data).text()

    assert "no longer here" in sent(memo, "memo.txt")
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": b"a"}
    [path] = page.request.post(f"{server.url}gradio_api/upload", multipart={"files": file}).json()
    for name in ("../a.txt", "/a.txt", "folder/../../a.txt", ""):
        assert "not a file's name" in sent(path, name)
    assert not script.requests


def test_a_recording_can_be_cancelled_or_attached_and_a_refusal_is_told(page, script):
    page.evaluate("""() => {
        const denied = () => Promise.reject(new DOMException("", "NotAllowedError"));
        const tone = async () => {
            const sound = new AudioContext(), source = sound.createOscillator();
            const out = sound.createMediaStreamDestination();
            source.connect(out), source.start();
            return out.stream;
        };
        const answers = [denied, tone, tone];
        navigator.mediaDevices.getUserMedia = () => answers.shift()();
    }""")
    press(page, "Record")
    expect(page.locator("#trouble")).to_contain_text("may not use the microphone")
    for choice in ("Cancel", "Attach recording"):
        press(page, "Record")
        expect(page.locator("#recorder")).to_contain_text("Recording: 1 s")
        press(page, choice)
    expect(page.locator(".thumbnail-item")).to_have_text(["recording.webm"])
    script.say(code("final_answer(1)"))
    send(page, "")
    address = page.locator(".sg-user audio").evaluate("player => player.src")
    assert len(decode(page.request.get(address).body())) > 4000


def test_on_a_phone_a_tap_keeps_an_attachment_and_a_cells_output_shows(page, browser, server, memo):
    phone = visit(browser, server.url, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    attach(phone, memo)
    phone.locator(".thumbnail-item").get_by_text("memo.txt").tap()
    expect(phone.locator(".thumbnail-item")).to_be_visible()
    press(phone, "Workbench")
    phone.get_by_label("Your own Python").fill("print(6 * 7)")
    press(phone, "Run cell")
    phone.locator(".sg-log").get_by_text("42").tap()  # which fails while something covers it
