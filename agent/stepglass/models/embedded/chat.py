"""From turns to a model's input, and from its tokens back to text."""

import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from PIL import Image, ImageOps
from transformers import AutoProcessor, AutoTokenizer

from stepglass.models.contract import ChatTurn, ModelError
from stepglass.models.embedded.job import GenerationJob

TILES_A_SIDE = 2  # SmolVLM would blow every picture up to 4 by 4 tiles, at seconds a tile on a CPU
# Without this, SmolLM3's template begins with the date, and each day the whole prompt is read anew.
OVERRIDE = "/system_override"


class ChatTemplate:
    def __init__(self, folder: Path, sees_pictures: bool) -> None:
        self.processor = AutoProcessor.from_pretrained(folder) if sees_pictures else None
        self.tokenizer = self.processor.tokenizer if self.processor else AutoTokenizer.from_pretrained(folder)
        if not (self.processor or self.tokenizer).chat_template:
            raise ValueError("it has no chat template, so choose its Instruct or chat version.")
        self._can_override = not self.processor and OVERRIDE in self.tokenizer.chat_template
        marks = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._marks = re.compile("|".join(map(re.escape, marks)) or "(?!)")

    def encode(self, job: GenerationJob) -> Any:
        try:
            text = self._render(job.turns, job)
        except TemplateError:  # some templates know no system turn, or want the roles to alternate
            text = self._render(_alternating(job.turns), job)
        options = {"text": text, "add_special_tokens": False, "return_tensors": "pt"}
        pictures = [_open(picture) for turn in job.turns for picture in turn.pictures]
        if not (self.processor and pictures):
            return self.tokenizer(**options, return_token_type_ids=False, verbose=False)
        if tile := getattr(self.processor.image_processor, "max_image_size", {}).get("longest_edge"):
            tiles = min(TILES_A_SIDE, math.ceil(max(max(picture.size) for picture in pictures) / tile))
            options["size"] = {"longest_edge": tile * tiles}
        return self.processor(images=[pictures], **options)

    def decode(self, tokens: list[int]) -> str:
        text = self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return text.rstrip("\ufffd")  # a character whose other bytes are still to come

    def _render(self, turns: Sequence[ChatTurn], job: GenerationJob) -> str:
        messages = [{"role": turn.role, "content": self._content(turn)} for turn in turns]
        if self._can_override and not job.thinks and turns[0].role == "system":
            messages[0]["content"] += OVERRIDE
        brief = {} if job.thinks or self.processor else {"enable_thinking": False}
        text = (self.processor or self.tokenizer).apply_chat_template(
            messages, tokenize=False, add_generation_prompt=job.max_tokens > 0, **brief
        )
        return text + job.prefill

    def _content(self, turn: ChatTurn) -> Any:
        # A page that spells out the end-of-turn mark must not end the turn.
        text = self._marks.sub(lambda mark: f"{mark[0][0]}\u200b{mark[0][1:]}", turn.text)
        text = text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates
        if not self.processor:
            return text
        return [*({"type": "image"} for _ in turn.pictures), {"type": "text", "text": text}]


def _alternating(turns: Sequence[ChatTurn]) -> list[ChatTurn]:
    merged: list[ChatTurn] = []
    for turn in turns:
        turn = ChatTurn("assistant" if turn.role == "assistant" else "user", turn.text, turn.pictures)
        if merged and merged[-1].role == turn.role:
            last = merged.pop()
            turn = ChatTurn(turn.role, f"{last.text}\n\n{turn.text}", last.pictures + turn.pictures)
        merged.append(turn)
    return merged


def _open(data: bytes) -> Image.Image:
    try:
        picture = ImageOps.exif_transpose(Image.open(io.BytesIO(data), formats=["PNG", "JPEG"]))
    except (OSError, Image.DecompressionBombError):
        raise ModelError("A picture could not be read as PNG or JPEG.") from None
    # Dropping the alpha channel would leave black writing on black.
    page = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(page, picture.convert("RGBA")).convert("RGB")
