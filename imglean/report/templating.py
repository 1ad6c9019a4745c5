"""The templates, and the filters that keep text from the web harmless in them."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from imglean.paths import safe_key
from imglean.report.wording import flaw_meaning, title_of
from imglean.stages.filters import meaning_of

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\u202a-\u202e\ufb1d-\ufeff][^,.:;&“”]*")


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


def templates_of(package: str) -> Environment:
    """A package's HTML templates, which escape all text and refuse an unknown variable."""
    return Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _environment() -> Environment:
    environment = templates_of("imglean.report")
    environment.filters |= {
        "key": safe_key,
        "number": "{:,}".format,
        "meaning": meaning_of,
        "flaw_meaning": flaw_meaning,
        "title_of": title_of,
        "sentence": _sentence,
        "spaced": lambda reason: reason.replace("_", " "),
    }
    environment.tests["web_url"] = lambda url: str(url).lower().startswith(("http://", "https://"))
    return environment


def _sentence(text: str) -> Markup:
    """Escape a sentence of `status`, and mark up the commands in it.

    Right-to-left names are isolated, so that they do not reorder their neighbours.
    """
    isolated = _RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(text)))
    return Markup(re.sub(r"`(imglean [\w -]+)`", r"<code>\1</code>", isolated))
