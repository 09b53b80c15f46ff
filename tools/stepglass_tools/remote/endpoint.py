"""What a Gradio app says of its endpoints, as Python signatures."""

import re
from dataclasses import dataclass
from typing import Any

from gradio_client.utils import SKIP_COMPONENTS

from stepglass_tools.base.errors import ToolError
from stepglass_tools.base.schema import REQUIRED, Parameter, inert_line, ranged, type_of

MOST_SLOTS = 10_000
PICTURES = ("image", "gallery", "imageeditor", "imageslider", "annotatedimage")
GIVEN_AS = {
    "image": "Image | Path",
    "imageeditor": "Image | Path",
    "gallery": "list[Image | Path]",
    "video": "Path",
    "dataframe": "DataFrame",
    "multimodaltextbox": "str | {'text': str, 'files': list[Path]}",
    "chatbot": "list",
}
RETURNED_AS = GIVEN_AS | {
    "image": "Image",
    "imageeditor": "dict",
    "gallery": "list[Image]",
    "plot": "Image | dict",
}


@dataclass(frozen=True)
class Slot:
    """One input or output. `api` is None where the app keeps the value itself, as with gr.State."""

    component: str
    props: dict[str, Any]
    api: dict[str, Any] | None
    key: str = ""

    @property
    def schema(self) -> dict[str, Any]:
        return (self.api or {}).get("type") or {}

    @property
    def label(self) -> str:
        label = str((self.api or {}).get("label") or "")
        return "" if re.fullmatch(r"(parameter|value|output)[_ ]?\d*", label) else label

    def type(self, known: dict[str, str]) -> str:
        if self.component in known:
            return known[self.component]
        if self.component in ("slider", "number"):
            low, high, step = map(self.props.get, ("minimum", "maximum", "step"))
            whole = self.component == "slider" and all(isinstance(n, int) for n in (low, step))
            return ranged("int" if whole or self.props.get("precision") == 0 else "float", low, high)
        if self.props.get("allow_custom_value") and not self.props.get("multiselect"):
            return f"{type_of(self.schema)} | str"
        return type_of(_with_paths(self.schema))


@dataclass(frozen=True)
class Endpoint:
    name: str
    index: int
    about: str
    inputs: list[Slot]
    outputs: list[Slot]

    @property
    def has_state(self) -> bool:
        return any(slot.component == "state" for slot in self.inputs + self.outputs)

    @property
    def parameters(self) -> list[Parameter]:
        found = []
        for slot in self.inputs:
            if slot.api is not None:
                default = (
                    slot.api.get("parameter_default") if slot.api.get("parameter_has_default") else REQUIRED
                )
                label = "" if slot.label.lower().replace(" ", "_") == slot.key.lower() else slot.label
                about = ". ".join(str(text) for text in (label, slot.props.get("info")) if text)
                found.append(Parameter(slot.key, slot.type(GIVEN_AS), default, inert_line(about, 120)))
        return found

    @property
    def returns(self) -> str:
        types = [slot.type(RETURNED_AS) for slot in self.outputs if slot.api is not None]
        return f"tuple[{', '.join(types)}]" if len(types) > 1 else "".join(types) or "None"

    @property
    def description(self) -> str:
        labels = [inert_line(slot.label, 40) or "_" for slot in self.outputs if slot.api is not None]
        returns = f" Returns ({', '.join(labels)})." if len(labels) > 1 and set(labels) != {"_"} else ""
        return inert_line(self.about, 400).rstrip(".") + "." + returns


def endpoints_of(config: dict[str, Any], info: dict[str, Any]) -> dict[str, Endpoint]:
    components = {component["id"]: component for component in config["components"]}

    def slots(ids: list[int], described: list[dict[str, Any]]) -> list[Slot]:
        found, remaining = [], iter(described)
        for place, component in enumerate(components[number] for number in ids):
            api = None if component.get("skip_api", component["type"] in SKIP_COMPONENTS) else next(remaining)
            key = str((api or {}).get("parameter_name") or f"param_{place}")
            found.append(Slot(str(component["type"]), component.get("props") or {}, api, key))
        return found

    title = config.get("title") if config.get("title") != "Gradio" else None
    endpoints, size = {}, 0
    for place, event in enumerate(config["dependencies"]):
        name = event.get("api_name")
        api = info["named_endpoints"].get(f"/{name}")
        if api and event.get("show_api", True) and event.get("api_visibility", "public") == "public":
            size += 1 + len(event["inputs"]) + len(event["outputs"])
            if size > MOST_SLOTS:
                raise ToolError(f"The app has over {MOST_SLOTS:,} inputs and outputs. Use a smaller one.")
            about = api.get("description") or config.get("description") or title or "A Gradio app"
            inputs, outputs = (
                slots(event["inputs"], api["parameters"]),
                slots(event["outputs"], api["returns"]),
            )
            endpoints[name] = Endpoint(name, event.get("id", place), about, inputs, outputs)
    return endpoints


def is_file_schema(schema: dict[str, Any]) -> bool:
    return {"path", "orig_name"} <= set(schema.get("properties", ()))


def _with_paths(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_paths(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    return {"type": "path"} if is_file_schema(schema) else {k: _with_paths(v) for k, v in schema.items()}
