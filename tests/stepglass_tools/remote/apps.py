"""Gradio apps for tests, on Gradio 5 or 6. As a script: prints the URL, and serves until stdin closes.

At / is an app with many endpoints. /chat/ and /multimodal/ are ChatInterfaces, /single/ has the one
endpoint `shout(text)`, and /locked/ wants a login.
"""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running(python=sys.executable, script=__file__, *arguments):
    """Starts the script and gives its URL."""
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"GRADIO_ANALYTICS_ENABLED": "False", "GRADIO_TEMP_DIR": cache}
        command = [str(python), "-P", str(script), *arguments]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        ) as app:
            try:
                url = app.stdout.readline().strip()
                assert url.startswith("http"), "The app did not start."
                yield url
            finally:
                app.kill()


def serve(app):
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    while not server.started:
        time.sleep(0.01)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.__stdout__, flush=True)
    sys.stdin.read()
    os._exit(0)


def kit():
    import gradio as gr
    from PIL import Image, ImageOps

    ticks = []

    def greet(name, tone, times, loud, title=None):
        """Greets somebody."""
        text = " ".join([f"{tone} {title + ' ' if title else ''}{name}"] * times)
        return text.upper() if loud else text

    def count(to):
        for number in range(1, int(to) + 1):
            yield " ".join(map(str, range(1, number + 1)))

    def stages():
        yield "first", gr.skip()
        yield gr.skip(), gr.update(value="second", visible=True)
        yield gr.skip(), gr.skip()

    def slow(seconds, progress=gr.Progress()):  # noqa: B008
        for tick in range(int(seconds * 20)):
            progress((tick, int(seconds * 20)), desc="Working")
            ticks.append(tick)
            time.sleep(0.05)
            yield "working"
        yield "done"

    def fail(message):
        raise gr.Error(message, print_exception=False)

    def upper(files):
        path = Path(tempfile.mkdtemp(dir=os.environ.get("GRADIO_TEMP_DIR")), "all caps #1.txt")
        path.write_text("".join(Path(file).read_text().upper() for file in files))
        return str(path), [Path(file).name for file in files]

    def add(number, total):
        return total + number, total + number

    def tiles(colours):
        return [(Image.new("RGB", (4, 4), colour), colour) for colour in colours]

    with gr.Blocks(title="ConversationTools") as blocks:

        def endpoint(name, function, inputs, outputs):
            gr.Button().click(function, inputs, outputs, api_name=name)

        tone = gr.Dropdown(["Hello", "Hi"], value="Hello")
        options = [gr.Text(), tone, gr.Slider(1, 5, value=1, step=1), gr.Checkbox(), gr.Text()]
        endpoint("greet", greet, options, gr.Text())
        numbers = [gr.Number(label="quotient"), gr.Number(label="rest")]
        endpoint("divide", lambda a, b: divmod(a, b), [gr.Number(), gr.Number()], numbers)
        endpoint("echo", lambda value: value, gr.JSON(), gr.JSON())
        endpoint("double", lambda table: table.assign(twice=table["n"] * 2), gr.Dataframe(), gr.Dataframe())
        mirrored = [gr.Image(format="png"), gr.Text(label="size")]
        endpoint(
            "mirror", lambda image: (ImageOps.mirror(image), str(image.size)), gr.Image(type="pil"), mirrored
        )
        endpoint("reverse", lambda sound: (sound[0], sound[1][::-1]), gr.Audio(), gr.Audio())
        endpoint("tiles", tiles, gr.CheckboxGroup(["red", "blue"]), gr.Gallery(format="png"))
        endpoint("sizes", lambda images: [i.size for i, _ in images], gr.Gallery(type="pil"), gr.JSON())
        endpoint("edit", lambda canvas: canvas["composite"].size, gr.ImageEditor(type="pil"), gr.JSON())
        endpoint("clip", lambda video: Path(video).name, gr.Video(), gr.Text())
        endpoint("upper", upper, gr.File(file_count="multiple"), [gr.File(), gr.JSON()])
        endpoint("classify", lambda: {"cat": 0.75, "dog": 0.25}, None, gr.Label())
        endpoint("count", count, gr.Number(), gr.Text())
        endpoint("stages", stages, None, [gr.Text(), gr.Text()])
        endpoint("slow", slow, gr.Number(), gr.Text())
        endpoint("ticks", lambda: len(ticks), None, gr.Number())
        endpoint("fail", fail, gr.Text(), gr.Text())
        total = gr.State(0)
        endpoint("add", add, [gr.Number(), total], [total, gr.Number()])
        endpoint("headers", headers(gr), None, gr.JSON())
        gr.Button().click(lambda: "unqueued", None, gr.Text(), api_name="direct", queue=False)
    return blocks


def headers(gr):
    def seen(request: gr.Request):
        return dict(request.headers)

    return seen


def main():
    import gradio as gr
    from fastapi import FastAPI

    def reply(message, history):
        return f"{message} after {len(history)} messages"

    def look(message, history):
        return f"{message['text']}: {[Path(file).name for file in message['files']]}"

    def shout(text):
        """Says it louder."""
        return text.upper() + "!"

    style = {"type": "messages"} if gr.__version__.startswith("5.") else {}
    app = FastAPI()
    for path, blocks, auth in [
        ("/chat", gr.ChatInterface(reply, **style), None),
        ("/multimodal", gr.ChatInterface(look, multimodal=True, **style), None),
        ("/single", gr.Interface(shout, "text", "text", flagging_mode="never"), None),
        ("/locked", gr.Interface(shout, "text", "text", flagging_mode="never"), ("user", "password")),
        ("", kit(), None),
    ]:
        gr.mount_gradio_app(app, blocks, path, auth=auth, ssr_mode=False)
    serve(app)


if __name__ == "__main__":
    sys.stdout = sys.stderr  # Gradio 5 prints as it mounts
    main()
