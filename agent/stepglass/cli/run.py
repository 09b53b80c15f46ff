"""`stepglass run`: one task, shown as text for a person or as JSON lines for a program."""

import signal
import threading
from contextlib import closing
from pathlib import Path

from stepglass.core import events as ev
from stepglass.core.errors import Refused
from stepglass.render.terminal import TerminalView, inert
from stepglass.runtime.app import LOCAL, App
from stepglass.runtime.conversation import check_message


def run_task(app: App, task: str, files: list[Path], as_json: bool) -> int:
    with closing(app):
        check_message(task, files, app.settings.message_chars, app.settings.upload_mb)
        # While the model writes its first reply. A step that comes sooner does not wait for it.
        threading.Thread(target=app.sandboxes.preload, name="preload", daemon=True).start()
        conversation = app.create(LOCAL)
        screen = TerminalView(conversation.files)
        after = conversation.ask(task, files)
        signal.signal(signal.SIGINT, lambda *_: conversation.stop())
        for event in conversation.follow(after):
            if as_json:
                print(event.as_json())
            else:
                screen.show(event)
    if isinstance(event, ev.Ended):
        raise Refused(inert(event.text))
    return 0
