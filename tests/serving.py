"""The real server in a process of its own, and a real browser."""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SOURCES = os.pathsep.join(str(ROOT / folder) for folder in ("", "agent", "tools"))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(model, folder, /, **settings):
    usual = {
        "model": "openai/scripted",
        "api_base": model.url,
        "api_key": "owner-key-0123",
        "data": folder / "data",
    }
    named = {
        name if name.isupper() else f"STEPGLASS_{name.upper()}": str(v)
        for name, v in (usual | settings).items()
    }
    # Only the root, as `python app.py` and `python -m agent` must find the packages by themselves.
    return os.environ | {"PYTHONPATH": str(ROOT)} | named


class Server:
    def __init__(self, model, folder, command=(sys.executable, ROOT / "app.py"), **settings):
        self.model, self.folder, self.command, self.port = model, folder, command, free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.environment = environment(model, folder, GRADIO_SERVER_PORT=self.port, **settings)
        self.start()

    def start(self):
        self.errors = self.folder / "stderr.txt"
        with self.errors.open("a") as errors:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        assert any("Stepglass is at" in line for line in self.process.stdout), self.errors.read_text()
        if "SPACE_ID" not in self.environment:
            self.private_link = re.search(r"\S+\?key=\S+", self.process.stdout.readline())[0]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.kill()


def launch_browser(playwright):
    found = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    return playwright.chromium.launch(executable_path=found, args=QUIET)


def visit(browser, url, **context):
    page = browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | context).new_page()
    page.set_default_timeout(30_000)
    # Gradio's page asks other hosts for fonts and scripts that it can do without.
    page.context.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    page.goto(url)
    page.locator("#header .sg-chip").first.wait_for()
    return page


def send(page, text):
    box = page.locator("#message textarea")
    box.fill(text)
    box.press("Enter")


def attach(page, path):
    page.locator("#message input[type=file]").set_input_files(path)
    page.locator("#message .thumbnail-item").first.wait_for()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def with_latency(page, milliseconds, upload=-1):
    devtools = page.context.new_cdp_session(page)
    conditions = {"offline": False, "latency": milliseconds, "downloadThroughput": -1}
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": upload})
