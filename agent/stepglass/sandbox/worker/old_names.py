"""Saved variables name the modules of our own classes and functions. This finds them where they are now."""

# By the state's version. A module that is not listed has kept its name.
MODULES = {
    1: {
        "agent.sandbox.contract": "stepglass.sandbox.contract",
        "agent.sandbox.failures": "stepglass.sandbox.failures",
        "agent.sandbox.inside.guard": "stepglass.sandbox.worker.guard",
        "agent.sandbox.inside.imports": "stepglass.sandbox.worker.imports",
        "agent.sandbox.inside.link": "stepglass.sandbox.worker.channel",
        "agent.sandbox.inside.notebook": "stepglass.sandbox.worker.notebook",
        "agent.sandbox.inside.snapshot": "stepglass.sandbox.worker.pickler",
        "agent.sandbox.inside.worker": "stepglass.sandbox.worker.interpreter",
        "tools.support.document": "stepglass_tools.base.document",
        "tools.support.errors": "stepglass_tools.base.errors",
        "tools.support.hit": "stepglass_tools.base.hit",
    }
}
NAMES = {1: {("agent.sandbox.inside.link", "Tool"): "ToolProxy"}}


def current_name(version: int, module: str, name: str) -> tuple[str, str]:
    return MODULES.get(version, {}).get(module, module), NAMES.get(version, {}).get((module, name), name)
