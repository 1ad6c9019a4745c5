"""The User-Agent, which tells site owners how to reach the person who runs the crawl."""

import os
import re
from importlib.metadata import version

from cluster.errors import InputError
from crawler.manners.opt_outs import AGENT

_CONTACT = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+|https?://\S+\.\S+")


class ContactNeeded(InputError):
    def __init__(self) -> None:
        super().__init__(
            "Wikimedia asks every crawler for its user's own contact, which is sent in the "
            "User-Agent. Give an email address or a URL with --contact, the setting crawl.contact "
            "or the variable IMGLEAN_CONTACT."
        )


def find_contact(setting: str | None) -> str | None:
    contact = (setting or os.environ.get("IMGLEAN_CONTACT", "")).strip()
    is_plain = contact.isascii() and contact.isprintable() and not set(contact) & set("()\\")
    if contact and not (is_plain and _CONTACT.search(contact)):
        raise InputError(
            f"The contact {contact!r} must be an email address or a URL, "
            "in ASCII and without brackets."
        )
    return contact or None


def user_agent(contact: str | None) -> str:
    comment = f" ({contact})" if contact else ""
    return f"{AGENT}/{version('imglean')}{comment} Scrapy/{version('scrapy')}"
