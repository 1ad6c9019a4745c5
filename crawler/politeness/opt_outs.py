"""The ways in which an owner says no: robots directives and TDM reservation."""

import re
from collections.abc import Iterable, Sequence

from processing.reasons import Reason, Refusal

AGENT = "imglean"

_REFUSALS = frozenset({"noai", "noimageai", "noindex", "noimageindex", "none"})
# These directives hold a colon themselves, so it does not mark the name of a crawler.
_WITH_VALUE = {"max-image-preview", "max-snippet", "max-video-preview", "unavailable_after"}
_NO_TRAINING = re.compile(r"\b(train-ai|train-genai|bots|all)\s*=\s*n\b")


def directives(values: Iterable[str]) -> set[str]:
    """What `X-Robots-Tag` headers or robots meta tags say to this crawler."""
    found: set[str] = set()
    for value in values:
        applies = True
        for part in value.lower().split(","):
            prefix, colon, rest = (text.strip() for text in part.partition(":"))
            if colon and prefix in _WITH_VALUE:
                continue
            if colon and re.fullmatch(r"[a-z_*][\w.-]*", prefix):
                applies, part = prefix in (AGENT, "*", "all"), rest
            if applies:
                found.update(part.replace(";", " ").split())
    return found


def opt_out(
    robots: Iterable[str], content_usage: Iterable[str], reservations: Sequence[str | None]
) -> Refusal | None:
    """The refusal that these robots directives, `Content-Usage` values or reservations call for.

    `reservations` go from the site's file to the header to the page, and the last set one holds.
    """
    if said := directives(robots) & _REFUSALS:
        return Refusal(Reason.NOAI, ", ".join(sorted(said)))
    for value in content_usage:
        if match := _NO_TRAINING.search(value.lower()):
            return Refusal(Reason.NOAI, match[0])
    stated = [value.strip() for value in reservations if value and value.strip() in ("0", "1")]
    return Refusal(Reason.TDM_RESERVED) if stated[-1:] == ["1"] else None
