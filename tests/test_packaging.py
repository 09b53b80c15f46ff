"""The repository as a Space, and Stepglass installed. `make test-install` runs the slow ones."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml
from packaging.requirements import Requirement

from stepglass.deploy.project import requirement_lines
from tests import serving
from tests.scripted import code
from tests.serving import ROOT, Server, free_port
from tests.stepglass.deploy.hub import WRITE, Hub

PACKAGES = ("agent/stepglass/", "tools/stepglass_tools/")
NOBODY = 65534
AS_USER = (
    f"import os, sys; os.setgroups([]); os.setgid({NOBODY}); os.setuid({NOBODY}); "
    "os.execv(sys.argv[1], sys.argv[1:])"
)
TEAM = "root: clerk\nagents:\n  clerk:\n    tools: [plural, read_file]\n"
TOOL = '''def plural(word: str) -> str:
    """The plural of an English word."""
    import inflection

    return inflection.pluralize(word)
'''
ISOLATING_TOOL = '''from calendar import isleap
from stepglass import current

def _leap(year): return isleap(year)

def calendar(year: int) -> bool:
    """Whether it is a leap year."""
    return current().isolate(_leap, year)
'''
OWN_MODULES = """open("agent.py", "w").write("WHO = 'a'")
open("tools.py", "w").write("WHO = 't'")
import agent, tools
"""
OWN_PROGRAM = """from tools.final_answer import WORD
from stepglass import App, load_settings

app = App(load_settings())
chat = app.create("local")
print(WORD, list(chat.follow(chat.ask("Go.")))[-1].text)
app.close()
"""
MAIN_JOB = """import matplotlib.pyplot as plt
sales = read_file("sales.csv").tables[0]
plt.plot(sales["sold"])
plt.title("売上")
plt.show()
final_answer(int(sales["sold"].sum()))"""


def card(readme):
    return yaml.safe_load(re.match(r"---\n(.*?)\n---\n", readme.decode(), re.DOTALL)[1])


def requirements(content):
    return set(map(Requirement, requirement_lines(content)))


def test_the_repository_is_a_valid_space():
    front = card((ROOT / "README.md").read_bytes())
    pins = {one.name: one for one in requirements((ROOT / "requirements.txt").read_bytes())}
    assert (front["sdk"], f"=={front['sdk_version']}") == ("gradio", str(pins["gradio"].specifier))
    assert front["python_version"] == "3.12"
    assert (ROOT / front["app_file"]).is_file()
    assert len(front["short_description"]) <= 60
    assert front["hf_oauth"] is True
    assert {"inference-api", "gated-repos"} <= set(front["hf_oauth_scopes"])
    # A Space installs these before the repository is there, and ZeroGPU needs `spaces`.
    loose = [name for name, one in pins.items() if one.url or not str(one.specifier).startswith("==")]
    assert loose == ["spaces"] and "99" in pins["spaces"].specifier  # the image brings its own


@pytest.mark.parametrize(
    ("system", "machine", "release", "left_out"),
    [
        ("darwin", "x86_64", "24.6.0", {"torch"}),
        ("darwin", "arm64", "22.6.0", {"torch", "av"}),
        ("darwin", "arm64", "23.2.0", set()),
        ("linux", "x86_64", "6.8.22.1-45-generic", set()),
    ],
)
def test_what_has_no_build_for_a_mac_is_not_asked_of_it(system, machine, release, left_out):
    place = {"sys_platform": system, "platform_machine": machine, "platform_release": release}
    pins = requirements((ROOT / "requirements.txt").read_bytes())
    asked = [one for one in pins if not one.marker or one.marker.evaluate(place)]
    assert {one.name for one in pins} - {one.name for one in asked} - {"pyseccomp"} == left_out
    [onnx] = [one for one in asked if one.name == "onnxruntime"]
    assert ("1.23.2" in onnx.specifier) == bool(left_out)


def test_the_package_declares_a_range_around_each_pin():
    def by_name(found):
        return {one.name: one for one in found}

    lines = requirements((ROOT / "requirements.txt").read_bytes())
    pins, times = by_name(lines), Counter(one.name for one in lines)
    ranges = by_name(
        map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    )
    assert ranges.keys() == pins.keys()
    for one in lines:
        wanted, [pin] = ranges[one.name], one.specifier
        assert pin.version in wanted.specifier and "==" not in str(wanted.specifier), one
        # One that is pinned for each kind of machine is wanted on all.
        assert (wanted.extras, wanted.marker) == (one.extras, one.marker if times[one.name] == 1 else None), (
            one
        )


def test_no_two_classes_have_one_name():
    # Monty's prelude stands in for our own classes, by their names.
    files = (ROOT / name for name in package_files(ROOT) if name.endswith(".py") and "prelude" not in name)
    names = Counter(name for file in files for name in re.findall(r"^class (\w+)", file.read_text(), re.M))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_a_checkout_runs_with_no_install_and_takes_a_tool_dropped_into_tools(model, tmp_path):
    shutil.copytree(ROOT / "agent", tmp_path / "agent")
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    (tmp_path / "tools/calendar.py").write_text(ISOLATING_TOOL)
    model.say(code(OWN_MODULES + "final_answer([calendar(2028), agent.WHO, tools.WHO])"))
    env = serving.environment(model, tmp_path, PYTHONPATH="")
    assert (
        run(sys.executable, "-m", "agent", "run", "Go.", cwd=tmp_path, env=env).stdout == "[True, 'a', 't']\n"
    )


def test_help_imports_nothing_heavy():
    imports = run(sys.executable, "-X", "importtime", "-m", "agent", "deploy", "--help", cwd=ROOT).stderr
    assert "stepglass.cli.deploy_options" in imports
    assert not re.findall("huggingface_hub|pydantic|gradio", imports)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, umask=0o022, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def as_user(*command):
    return (sys.executable, "-c", AS_USER, *command) if os.geteuid() == 0 else command


def bare_environment(home, **more):
    return {"PATH": os.defpath, "HOME": str(home), "LANG": "C.UTF-8"} | more


def new_environment(python, folder, *wanted, beside=None):
    run(python, "-m", "venv", "--without-pip", folder)
    if beside:  # to install the dependencies only once
        (packages(folder) / "beside.pth").write_text(str(packages(beside)))
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-compile", *wanted)
    return folder


def packages(environment):
    return next(environment.glob("lib/python*/site-packages"))


def deployed(command, folder, *flags, **environment):
    with Hub() as hub:
        environment = bare_environment(folder, HF_ENDPOINT=hub.url, HF_TOKEN=WRITE, **environment)
        run(*command, "deploy", "ada/agent", *flags, cwd=folder, env=environment)
        return hub.spaces["ada/agent"]


class Installed(Server):
    """A server that has this environment and no other, so that it cannot find the checkout."""

    def __init__(self, command, folder, environment):
        self.command, self.folder, port = command, folder, free_port()
        self.url = f"http://127.0.0.1:{port}/"
        self.environment = environment | {"GRADIO_SERVER_PORT": str(port)}
        self.start()

    def ask(self, task):
        page = httpx.get(self.url, timeout=120).text
        assert "sg-answer" in page, "the page lacks its own scripts and styles"
        reply = httpx.post(f"{self.url}gradio_api/run/ask", json={"data": [task, None]}, timeout=300)
        assert reply.is_success, reply.text + self.errors.read_text()
        return reply.json()["data"][0]


@pytest.fixture(scope="module")
def place():
    """Only their owner may enter pytest's own folders."""
    with tempfile.TemporaryDirectory(prefix="stepglass-install-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def python():
    """Root's own Python may lie where no other user can run it."""
    found = (shutil.which(name, path=os.defpath) for name in ("python3", "python3.11", "python3.12"))
    for candidate in (os.path.realpath(sys.executable), *filter(None, found)):
        with suppress(AssertionError):
            run(*as_user(candidate, "-I", "-c", "import sys, venv; assert sys.version_info >= (3, 11)"))
            return candidate
    pytest.fail("No Python 3.11 or newer can be run by an ordinary user. Install the system's python3.")


@pytest.fixture(scope="module")
def space_environment(place, python):
    """The uploaded requirements, installed with the Hub's own additions before any code is there."""
    space = deployed(
        [sys.executable, "-m", "agent"], place, "--requirement", "inflection", PYTHONPATH=str(ROOT)
    )
    (place / "requirements.txt").write_bytes(space.files["requirements.txt"])
    gradio = f"gradio[oauth,mcp]=={card(space.files['README.md'])['sdk_version']}"
    return new_environment(
        python, place / "space-environment", "-r", place / "requirements.txt", gradio, "spaces"
    )


@pytest.fixture(scope="module", params=["checkout", "wheel", "git"])
def stepglass(request, place, python, space_environment):
    """The command, and the source tree that it was made from."""
    if request.param == "checkout":
        return ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "agent"], ROOT
    source = place / f"{request.param}-source"
    if request.param == "git":
        wanted = f"git+{ROOT.resolve().as_uri()}"
        run("git", "clone", ROOT, source)
    else:
        # From a copy, since a build leaves files in its folder.
        shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", place, source)
        (wanted,) = place.glob("stepglass-*.whl")
    folder = new_environment(python, place / request.param, wanted, beside=space_environment)
    return [folder / "bin/stepglass"], source


@pytest.mark.install
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("stepglass", ["wheel", "git"], indirect=True)
def test_an_installed_copy_does_the_main_job(stepglass, model, tmp_path):
    command, _ = stepglass
    hosted = {"STEPGLASS_MODEL": "openai/scripted", "STEPGLASS_API_BASE": model.url}
    environment = bare_environment(tmp_path, **hosted)
    (tmp_path / "sales.csv").write_text("day,sold\nMon,20\nTue,22\n")
    (tmp_path / "agent.py").write_text(OWN_PROGRAM)
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/final_answer.py").write_text("WORD = 'mine'")
    model.say(code(OWN_MODULES + "final_answer(agent.WHO + tools.WHO)"))
    assert (
        run(command[0].with_name("python"), "agent.py", cwd=tmp_path, env=environment).stdout == "mine at\n"
    )
    model.say(code(MAIN_JOB), code("final_answer(6 * 9)"))
    done = run(*command, "run", "How many?", "--file", "sales.csv", "--json", cwd=tmp_path, env=environment)
    assert yaml.safe_load(done.stdout.splitlines()[-1])["text"] == "42"
    with Installed([*command, "serve"], tmp_path, environment) as server:
        assert server.ask("Six nines?") == "54"


@pytest.mark.install
@pytest.mark.timeout(1800)
def test_what_is_deployed_starts_as_a_space(stepglass, space_environment, place, model, tmp_path):
    command, source = stepglass
    (tmp_path / "mine").mkdir()
    for name, text in {
        "team.yaml": TEAM,
        "mine/plural.py": TOOL,
        "mine/requirements.txt": "inflection",
    }.items():
        (tmp_path / name).write_text(text)
    flags = ["--team", "team.yaml", "--model", "openai/scripted", "--api-base", model.url]
    space = deployed(
        command,
        tmp_path,
        *flags,
        "--secret",
        "OPENAI_API_KEY",
        STEPGLASS_TOOLS="mine",
        OPENAI_API_KEY="key-0123",
    )
    needed = requirements((source / "requirements.txt").read_bytes()) | {Requirement("inflection")}
    assert requirements(space.files["requirements.txt"]) == needed
    assert card(space.files["README.md"]) == card((source / "README.md").read_bytes())
    assert space.files["LICENSE"] == (source / "LICENSE").read_bytes()
    assert package_files(source) == {name for name in space.files if name.startswith(PACKAGES)}

    home = Path(tempfile.mkdtemp(dir=place))
    space.write_to(home / "app")
    if os.geteuid() == 0:
        run("chown", "-R", f"{NOBODY}:{NOBODY}", home)
    environment = bare_environment(home, SPACE_ID="ada/agent", **space.environment)
    model.say(code("import os\nfinal_answer(f'{plural(\"octopus\")} {os.getuid()}')"))
    with Installed(as_user(space_environment / "bin/python", "app.py"), home / "app", environment) as server:
        assert server.ask("More than one octopus?") == f"octopi {os.geteuid() or NOBODY}"
    assert httpx.Headers(model.requests[0]["headers"])["authorization"] == "Bearer key-0123"


def package_files(source):
    paths = (path for package in PACKAGES for path in (source / package).rglob("[!.]*"))
    return {
        path.relative_to(source).as_posix()
        for path in paths
        if path.is_file() and path.suffix not in (".pyc", ".typed")
    }
