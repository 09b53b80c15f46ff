"""The workbench's Spaces: paste an address, see its endpoints, choose some, remove them again."""

import re
from contextlib import closing
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from pydantic import Field, StringConstraints

from stepglass.core.errors import Refused
from stepglass.core.options import AddedSpace, Options
from stepglass.runtime.conversation import Conversation
from stepglass.web.access.policy import AccessPolicy
from stepglass.web.http.choices import InChat
from stepglass.web.http.lanes import Lane, in_lane
from stepglass.web.http.routing import owned_by_caller, page_router
from stepglass_tools.remote.space import Space, name_for

LOADING_SECONDS = 30
MOST_SPACES = 10


class SpaceAddress(InChat):
    address: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class ChosenSpace(SpaceAddress):
    name: str  # under which its endpoints were listed
    functions: tuple[str, ...] = Field(max_length=1000)


def spaces_routes(policy: AccessPolicy) -> APIRouter:
    router, lane, app = page_router(), Lane(), policy.app
    Owned = Annotated[Conversation, Depends(owned_by_caller(policy))]

    def free_name(address: str, options: Options) -> str:
        others = (space.name for space in options.spaces if space.address != address)
        name, taken = name_for(address), {*app.registry.tools, *app.registry.spaces, *others}
        while name in taken:
            name += "2"
        return name

    def keep(conversation: Conversation, spaces: list[AddedSpace]) -> None:
        conversation.configure(conversation.options.model_copy(update={"spaces": tuple(spaces)}))

    @router.post("/spaces/look")
    @in_lane(lane)
    def look(request: Request, wanted: SpaceAddress) -> dict[str, Any]:
        visitor, address = request.scope["visitor"], wanted.address
        if not address:
            raise Refused("Paste a Space's name or address first.")
        name, hosts = free_name(address, wanted.options(policy, visitor)), app.settings.allow_hosts
        with closing(
            Space(name, address, trusted=False, token=visitor.hub_token, allow_hosts=hosts)
        ) as space:
            if not space.wait(LOADING_SECONDS):
                raise Refused(
                    f"{address} did not answer in time. It may be waking up; try again in a minute."
                )
            if space.error:
                # A tool's error names the function and quotes the system; a person knows the address.
                named = re.sub(rf"{space.label}(?: \(\S+\))?", lambda _: address, space.error)
                raise Refused(re.sub(r"\[Errno -?\d+\] ", "", named))
            functions = {key: f"{one.name}{one.signature}" for key, one in space.functions.items()}
        return {"address": address, "name": name, "functions": functions}

    @router.post("/spaces")
    @in_lane(lane)
    def add(request: Request, chosen: ChosenSpace) -> str:
        visitor = request.scope["visitor"]
        options = chosen.options(policy, visitor)
        others = [space for space in options.spaces if space.address != chosen.address]
        if not chosen.functions:
            raise Refused("Tick at least one endpoint.")
        if chosen.name != free_name(chosen.address, options):
            raise Refused("This chat's Spaces have changed. Show the endpoints again.")
        if len(others) >= MOST_SPACES:
            raise Refused(f"A chat can have {MOST_SPACES} Spaces. Remove one first.")
        conversation = chosen.conversation(policy, visitor)
        added = AddedSpace(name=chosen.name, address=chosen.address, functions=chosen.functions)
        keep(conversation, [*others, added])
        return conversation.id

    @router.delete("/{id}/spaces/{name}")
    @in_lane(lane)
    def remove(request: Request, conversation: Owned, name: str) -> None:
        keep(conversation, [space for space in conversation.options.spaces if space.name != name])

    return router
