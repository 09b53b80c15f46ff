"""E-mail, as a standard message (eml) or as Outlook saves it (msg)."""

import email
import email.policy
import io
import mimetypes
from dataclasses import dataclass
from typing import Any

from stepglass_tools.formats.text import codec_named, decode

_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")


@dataclass
class Mail:
    headers: dict[str, str]
    text: str
    html: str
    attachments: list[tuple[str, bytes]]


def mail_of(content: bytes, kind: str) -> Mail:
    return _from_outlook(content) if kind == "msg" else _from_mime(content)


def _from_mime(content: bytes) -> Mail:
    message: Any = email.message_from_bytes(
        content.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
    )
    headers = {name: str(message[name]) for name in _HEADERS if message[name]}
    mail = Mail(headers, "", "", [])
    parts = [message]
    while parts:
        part = parts.pop(0)
        kind, name = part.get_content_type(), part.get_filename()
        if kind == "message/rfc822":
            mail.attachments.append((name or "message.eml", part.get_payload(0).as_bytes()))
        elif part.is_multipart():
            parts[:0] = part.get_payload()
        elif not (data := part.get_payload(decode=True)):
            continue
        elif name or kind not in ("text/plain", "text/html"):
            mail.attachments.append((name or f"attachment{mimetypes.guess_extension(kind) or ''}", data))
        elif kind == "text/html":
            mail.html += decode(data, codec_named(part.get_content_charset("")))[0]
        else:
            mail.text += decode(data, codec_named(part.get_content_charset("")))[0]
    return mail


def _from_outlook(content: bytes) -> Mail:
    from oxmsg import Message

    message = Message.load(io.BytesIO(content))
    to = ", ".join(f"{person.name} <{person.email_address}>" for person in message.recipients)
    given = {"From": message.sender, "To": to, "Date": message.sent_date, "Subject": message.subject}
    headers = {name: str(value).rstrip("\0") for name, value in given.items() if value}
    files = [(one.file_name or "attachment", one.file_bytes or b"") for one in message.attachments]
    return Mail(headers, (message.body or "").rstrip("\0"), message.html_body or "", files)
