"""The templates, and the filters that keep text from the web harmless in them."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from imglean.paths import safe_key
from imglean.stages.filters import meaning_of


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("imglean.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "key": safe_key,
        "number": "{:,}".format,
        "meaning": meaning_of,
        "spaced": lambda reason: reason.replace("_", " "),
    }
    environment.tests["web_url"] = lambda url: str(url).lower().startswith(("http://", "https://"))
    return environment
