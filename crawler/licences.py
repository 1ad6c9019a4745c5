"""Parse licence names and URLs to known identifiers, and say what each licence allows."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

LicenceFilter = Literal["any", "open", "commercial", "modify", "commercial-modify", "public-domain"]

ALL_RIGHTS_RESERVED = "All rights reserved"


@dataclass(frozen=True)
class Licence:
    """A known licence, and the uses that it grants."""

    identifier: str  # In one spelling, such as "CC BY-SA 4.0".
    url: str | None = None  # None where the name does not settle it, as without a version.
    allows_sharing: bool = True
    allows_commercial_use: bool = True
    allows_modification: bool = True
    is_public_domain: bool = False

    @property
    def filters(self) -> frozenset[str]:
        """The values of `LicenceFilter` that this licence passes."""
        passes = {
            "any": True,
            "open": self.allows_sharing,
            "commercial": self.allows_commercial_use,
            "modify": self.allows_modification,
            "commercial-modify": self.allows_commercial_use and self.allows_modification,
            "public-domain": self.is_public_domain,
        }
        return frozenset(name for name, is_passed in passes.items() if is_passed)


_CC = "https://creativecommons.org"
_CC0 = Licence("CC0 1.0", f"{_CC}/publicdomain/zero/1.0/", is_public_domain=True)
_MARK = Licence("Public Domain Mark 1.0", f"{_CC}/publicdomain/mark/1.0/", is_public_domain=True)
_PUBLIC_DOMAIN = Licence("Public domain", is_public_domain=True)
_NO_RESTRICTIONS = Licence("No known copyright restrictions", is_public_domain=True)
_US_GOVERNMENT = Licence("US Government Work", is_public_domain=True)
_RESERVED = Licence(ALL_RIGHTS_RESERVED, None, False, False, False)
_GFDL = Licence("GFDL", "https://www.gnu.org/licenses/fdl.html")
_FREE_ART = Licence("FAL", "https://artlibre.org/licence/lal/en/")
_OPEN_GOVERNMENT = Licence(
    "OGL", "https://www.nationalarchives.gov.uk/doc/open-government-licence/"
)

# Each pattern must match a whole name, as `_normalised` writes it.
_NAMED = {
    r"((cc ?0|cc zero|1\.0|public domain( dedication)?) ?)*(cc ?0|cc zero)"
    r"( 1\.0| public domain( dedication)?)*|public domain dedication": _CC0,
    r"(cc )?(pdm|public domain mark)( 1\.0)?": _MARK,
    r"public domain|pd( (old|art|us|usgov|self|user|author|anon|expired|\d+))*": _PUBLIC_DOMAIN,
    r"no (known )?(copyright )?restrictions|no known copyright": _NO_RESTRICTIONS,
    r"(us|u s|united states) government work": _US_GOVERNMENT,
    r"(copyright )?all rights reserved|(in )?copyright(ed)?": _RESERVED,
    r"(gfdl|gnu free documentation)( 1\.[123])?( only| or later)?": _GFDL,
    r"(fal|lal|free art)( 1\.[23])?": _FREE_ART,
    r"(ogl( uk)?|open government)( [123](\.0)?)?": _OPEN_GOVERNMENT,
    r"copyrighted free use": Licence("Copyrighted free use"),
}
# Each pattern must match a whole URL, less its scheme and `www.`.
_LINKED = {
    r"creativecommons\.org/publicdomain/zero/1\.0(/.*)?": _CC0,
    r"creativecommons\.org/publicdomain/mark/1\.0(/.*)?": _MARK,
    r"creativecommons\.org/licenses/publicdomain(/.*)?": _PUBLIC_DOMAIN,
    r"rightsstatements\.org/(vocab|page)/noc-us/.*": _PUBLIC_DOMAIN,
    r"rightsstatements\.org/(vocab|page)/nkc/.*|flickr\.com/commons/usage/?": _NO_RESTRICTIONS,
    r"rightsstatements\.org/(vocab|page)/inc[/-].*": _RESERVED,
    r"usa\.gov/(copyright\.shtml|government-works)": _US_GOVERNMENT,
    r"gnu\.org/(copyleft|licenses(/old-licenses)?)/fdl[-.\w]*": _GFDL,
    r"artlibre\.org/licence/lal(/.*)?": _FREE_ART,
    r"nationalarchives\.gov\.uk/doc/open-government-licence(/.*)?": _OPEN_GOVERNMENT,
}
_CC_URL = re.compile(
    r"creativecommons\.org/licenses/([a-z-]+)(?:/(\d\.\d)(?:/([a-z]{2}|igo))?)?"
    r"(?:/(?:(?:deed|legalcode)[-.\w]*)?)?"
)
_CC_TERMS = ("by", "nc", "nd", "sa")
_CC_VERSIONS = ("1.0", "2.0", "2.1", "2.5", "3.0", "4.0")
_SPELLINGS = {
    r"creative ?commons": "cc",
    r"ccby": "cc by",
    r"attribution": "by",
    r"non? ?commercial": "nc",
    r"no ?deriv(s|atives?)( works)?": "nd",
    r"share ?alike": "sa",
    r"licensed under( an?| the)?|(public )?licen[cs]e|international|unported|generic|universal"
    r"|deed|legal ?code|version|v": "",
}
_JURISDICTIONS = {
    "united states": "us",
    "germany": "de",
    "france": "fr",
    "spain": "es",
    "italy": "it",
    "netherlands": "nl",
    "australia": "au",
    "canada": "ca",
    "japan": "jp",
}
_RESTRICTION = re.compile(r"\b(nc|nd|not|only|except|permission|all rights|fair use|non free)\b")
_URL = re.compile(r"(?:https?://|(?=creativecommons\.org/))[^\s<>()\"']+", re.IGNORECASE)
_MAX_LENGTH = 500


@lru_cache(maxsize=4096)
def parse_licence(text: str | None, url: str | None = None) -> Licence | None:
    """The licence that a name or URL stands for, or None if it is not one that we know.

    `text` may be a name, a URL, or both. Where the name and the URL disagree, the stricter holds.
    A URL does not outweigh an unknown name that states a restriction.
    """
    text = text or ""
    if len(text) > _MAX_LENGTH:
        return None
    name = _normalised(_URL.sub(" ", text))
    named = _from_name(name)
    if named is None and _RESTRICTION.search(name):
        return None
    links = [*_URL.findall(text), *([url] if url else [])]
    # Links come first, since of two equals they give the version.
    found = [licence for licence in (*map(_from_url, links), named) if licence]
    strictest = min(found, key=lambda licence: len(licence.filters), default=None)
    if strictest and all(strictest.filters <= licence.filters for licence in found):
        return strictest
    return None


def permits(licence: str | None, wanted: LicenceFilter, url: str | None = None) -> bool:
    """Whether a licence passes a filter. An unknown licence passes only "any"."""
    known = parse_licence(licence, url)
    return wanted in known.filters if known else wanted == "any"


def with_known_licence(row: dict[str, Any]) -> dict[str, Any]:
    """The row with its `licence` in the one spelling and its `licence_url` filled in.

    A row whose licence is unknown is returned as it is.
    """
    given_url = row.get("licence_url")
    known = parse_licence(row.get("licence"), given_url)
    if known is None:
        return row
    # A link of the source's own may say more, such as the version of a GNU licence.
    keeps_url = given_url and (known.url is None or _from_url(given_url) == known)
    return row | {"licence": known.identifier, "licence_url": given_url if keeps_url else known.url}


def creative_commons(code: str, version: str | None = None) -> str:
    """The name for a provider's code: `by-sa` and `4.0` give "CC BY-SA 4.0"."""
    code = code.lower().removeprefix("cc-")
    name = {"cc0": "CC0", "pdm": "Public Domain Mark"}.get(code, f"CC {code.upper()}")
    return f"{name} {version}" if version else name


def _normalised(name: str) -> str:
    """Lower-case words and version numbers between single spaces, with CC's terms abbreviated."""
    name = re.sub(r"(?<=[1-4])_(?=\d)", ".", name.casefold())  # GBIF writes CC_BY_4_0.
    name = " ".join(re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", name))
    for spelling, short in (_SPELLINGS | _JURISDICTIONS).items():
        # "United States Government Work" becomes "us government work", which is known too.
        name = re.sub(rf"\b(?:{spelling})\b", short, name)
    return " ".join(name.split())


def _from_name(name: str) -> Licence | None:
    for pattern, licence in _NAMED.items():
        if re.fullmatch(pattern, name):
            return licence
    if name == "by":
        return Licence("Attribution")  # On Commons, this is not Creative Commons' licence.
    words = list(dict.fromkeys(name.split()))
    versions = [word for word in words if word in _CC_VERSIONS]
    others = [word for word in words if word not in ("cc", *_CC_TERMS, *versions)]
    # Only a jurisdiction's code may remain, and it follows the version.
    if others and not (
        len(others) == 1 and re.search(rf"\d\.\d (?=([a-z]{{2}}|igo)\b){others[0]}\b", name)
    ):
        return None
    return _cc_licence(set(words) & set(_CC_TERMS), *versions[:1], *others)


def _from_url(url: str) -> Licence | None:
    address = re.sub(r"^(https?:)?(//)?(www\.)?|[?#].*|[.,;]+$", "", url.strip().lower())
    if found := _CC_URL.fullmatch(address):
        terms = set(found[1].split("-"))
        if terms <= set(_CC_TERMS) and found[2] in (None, *_CC_VERSIONS):
            return _cc_licence(terms, found[2], found[3])
    matches = (licence for pattern, licence in _LINKED.items() if re.fullmatch(pattern, address))
    return next(matches, None)


def _cc_licence(
    terms: set[str], version: str | None = None, jurisdiction: str | None = None
) -> Licence | None:
    if "by" not in terms or {"nd", "sa"} <= terms:
        return None
    code = "-".join(term for term in _CC_TERMS if term in terms)
    details = [detail for detail in (version, jurisdiction) if detail]
    return Licence(
        " ".join([f"CC {code.upper()}", *details]),
        f"{_CC}/licenses/{code}/{'/'.join(details)}/" if version else None,
        allows_commercial_use="nc" not in terms,
        allows_modification="nd" not in terms,
    )
