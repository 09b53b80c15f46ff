"""Makes a Space on the Hub match what is to be deployed."""

import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx

from stepglass.core.errors import Refused
from stepglass_tools.base.text import one_line

# What an earlier deploy put there is known by these two, and nothing else is ever removed.
MANIFEST = "deployed.txt"
OURS = "Set by stepglass deploy"
TOKEN_MEND = "Make one with write access at https://huggingface.co/settings/tokens, and set HF_TOKEN to it."


class HubSpace:
    def __init__(self, id: str) -> None:
        if not get_token():
            raise Refused(f"Deploying needs a Hugging Face token. {TOKEN_MEND}")
        self._api, self._id = HfApi(), id
        self.url = f"{self._api.endpoint}/spaces/{id}"

    def prepare(self, private: bool, hardware: SpaceHardware | None) -> bool:
        """Whether the Space had to be created."""
        api = self._api
        if not api.repo_exists(self._id, repo_type="space"):
            api.create_repo(
                self._id,
                repo_type="space",
                space_sdk="gradio",
                private=private or None,
                space_hardware=hardware,
            )
            return True
        if private:
            api.update_repo_settings(self._id, repo_type="space", private=True)
        if hardware:
            api.request_space_hardware(self._id, hardware)
        return False

    def set_secrets(self, secrets: Mapping[str, str]) -> set[str]:
        """Gives the names of all its secrets. No name may be both a secret and a variable."""
        for name in secrets.keys() & self._api.get_space_variables(self._id).keys():
            self._api.delete_space_variable(self._id, name)
        for name, value in secrets.items():
            self._api.add_space_secret(self._id, name, value)
        return set(self._api.get_space_secrets(self._id))

    def set_files(self, files: Mapping[str, bytes]) -> list[str]:
        """In one commit, so that the Space never builds half an update. Gives the files that it removed."""
        present, ours = set(self._api.list_repo_files(self._id, repo_type="space")), set()
        if MANIFEST in present:
            ours = set(self._read(MANIFEST).splitlines())
        stale = sorted(ours & present - files.keys())
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, content) for name, content in files.items()),
            *(CommitOperationDelete(name) for name in stale),
        ]
        self._api.create_commit(self._id, operations, repo_type="space", commit_message="Deploy Stepglass")
        return stale

    def _read(self, name: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            try:
                path = self._api.hf_hub_download(self._id, name, repo_type="space", local_dir=folder)
            except LocalEntryNotFoundError as error:  # which wraps whatever went wrong
                raise error.__cause__ or error from None
            return Path(path).read_text("utf-8")

    def set_variables(self, variables: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
        """Gives all its variables, and those that it removed. Each change restarts the Space."""
        present = self._api.get_space_variables(self._id)
        stale = sorted(
            name for name, one in present.items() if one.description == OURS and name not in variables
        )
        for name in stale:
            self._api.delete_space_variable(self._id, name)
        kept = {name: one.value for name, one in present.items() if name not in stale}
        for name, value in variables.items():
            if kept.get(name) != value:
                self._api.add_space_variable(self._id, name, value, description=OURS)
        return kept | dict(variables), stale


def manifest(names: Collection[str]) -> bytes:
    heading = "# stepglass deploy sent these files, and removes one when it no longer sends it."
    return "\n".join([heading, *sorted(names), ""]).encode()


@contextmanager
def explained(id: str, hardware: SpaceHardware | None, secrets: Collection[str]) -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        said = one_line(error.server_message or "", 300)
        if any(secret in (error.server_message or "") for secret in secrets):
            said = ""
        status = error.response.status_code
        raise Refused(_meaning(status, id, hardware) + (said and f" The Hub said: {said}")) from None
    except (httpx.TransportError, OfflineModeIsEnabled) as error:
        cause = "HF_HUB_OFFLINE is set" if isinstance(error, OfflineModeIsEnabled) else type(error).__name__
        raise Refused(f"The Hub cannot be reached ({cause}). Deploy again when it can.") from None
    except ValueError as error:  # how the library reports front matter that the Hub refuses
        raise Refused(f"The upload was refused: {' '.join(str(error).split())}") from None


def _meaning(status: int, id: str, hardware: SpaceHardware | None) -> str:
    owner = id.partition("/")[0]
    match status:
        case 401:
            return (
                f"The Hub does not accept your token (401): it is mistyped, expired or revoked. {TOKEN_MEND}"
            )
        case 403:
            return (
                f"Your token may not write to {id} (403). {owner} must be your user name or an "
                f"organisation of yours, and the token must not be read-only. {TOKEN_MEND}"
            )
        case 402 if hardware == SpaceHardware.ZERO_A10G:
            return (
                f"The Hub wants a paid plan for another ZeroGPU Space (402): {owner} has used up the free "
                "ones, or gets none. Delete one, or see https://huggingface.co/pricing."
            )
        case 402:
            return (
                f"The Hub wants payment (402): a Space on {hardware.value if hardware else 'a CPU'} needs "
                "a paid plan or credit (https://huggingface.co/pricing). A free account can host "
                "two Spaces with --hardware zerogpu."
            )
        case 429:
            return "The Hub has had too many requests from you (429). Deploy again later."
    return f"The Hub answered {status}, and {id} is not up to date. Deploying again is safe."
