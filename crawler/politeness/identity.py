"""The User-Agent, which tells site owners how to reach the person who runs the crawl."""

import os
import re
from importlib.metadata import version

from cluster.errors import InputError
from crawler.politeness.opt_outs import AGENT

_CONTACT = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+|https?://\S+\.\S+")
_EXAMPLE_DOMAIN = re.compile(
    r"(@|://)([\w-]+\.)*(example\.(com|org|net|edu)|example|test|invalid|localhost)\.?(?![\w.@-])"
)


class ContactNeeded(InputError):
    """A chosen source needs the user's own contact, and there is none, or only an example."""

    def __init__(self, example: str | None = None) -> None:
        problem = (
            f"{example} is only an example, and everyone who uses it shares one rate limit. "
            if example
            else "Wikimedia asks every crawler for its user's own contact, which is sent in the "
            "User-Agent. "
        )
        super().__init__(
            f"{problem}Give your own email address or URL with --contact, the setting "
            "crawl.contact or the variable IMGLEAN_CONTACT."
        )


def is_example(contact: str) -> bool:
    """Whether the contact is at a domain that RFC 2606 reserves for examples and tests."""
    return _EXAMPLE_DOMAIN.search(contact.lower()) is not None


def find_contact(setting: str | None) -> str | None:
    """The contact from the setting or the environment. Raises `InputError` if it is malformed."""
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
