"""Licence names in one spelling, and what each allows."""

import re
from functools import lru_cache
from typing import Literal

LicenceFilter = Literal["any", "open", "commercial", "modify", "commercial-modify", "public-domain"]

ALL_RIGHTS_RESERVED = "All rights reserved"
_PUBLIC_DOMAIN = re.compile(r"cc0|pdm?\b|public domain|no (known copyright )?restrictions|us gov")
_OTHER_FREE = re.compile(r"gfdl|fal\b|attribution$|copyrighted free use|ogl\b")


def creative_commons(code: str, version: str | None = None) -> str:
    """`by-sa` and `4.0` give "CC BY-SA 4.0"."""
    code = code.lower().removeprefix("cc-")
    name = {"cc0": "CC0", "pdm": "Public Domain Mark"}.get(code, f"CC {code.upper()}")
    return f"{name} {version}" if version else name


@lru_cache(maxsize=1024)
def permits(licence: str | None, wanted: LicenceFilter) -> bool:
    """An unknown licence passes no filter but "any"."""
    text = (licence or "").strip().lower()
    if wanted == "any" or _PUBLIC_DOMAIN.match(text):
        return True
    terms = set(re.findall("[a-z]+", text))
    if wanted == "public-domain" or not (terms >= {"cc", "by"} or _OTHER_FREE.match(text)):
        return False
    return not (
        ("commercial" in wanted and "nc" in terms) or ("modify" in wanted and "nd" in terms)
    )
