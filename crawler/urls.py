"""URLs: which are fit to fetch, and the words in them."""

from urllib.parse import unquote, urlsplit

from yarl import URL

from processing.reasons import Reason, Refusal

_MAX_LENGTH = 8192


def web_url(text: str, base: URL | None = None) -> URL:
    """Raises `Refusal` unless the text is, or resolves to, an http or https URL."""
    try:
        url = URL(text.strip())
        url = base.join(url) if base else url
        if (
            url.scheme in ("http", "https")
            and url.raw_host
            and url.port
            and len(text) < _MAX_LENGTH
        ):
            return url
    except ValueError:
        pass
    raise Refusal(Reason.BAD_URL)


def without_tracking(url: str) -> str:
    """Drop `utm_` parameters and the fragment, which make one picture look like several."""
    address, _, query = url.partition("#")[0].partition("?")
    kept = "&".join(part for part in query.split("&") if not part.startswith("utm_"))
    return f"{address}?{kept}" if kept else address


def path_features(url: str) -> dict[str, str | None]:
    """The `file_dir` and `file_name` text features."""
    try:
        folder, _, name = urlsplit(url).path.rpartition("/")
    except ValueError:
        return {}
    return {"file_dir": unquote(folder) or None, "file_name": unquote(name) or None}
