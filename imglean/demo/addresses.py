"""Where things are on the generated web, and the answers that its parts share."""

from html import escape
from urllib.parse import quote

import orjson
from aiohttp import web

from imglean.demo.contents import Contents, Photo

# The roles, each of which has a host. The photo sites take the hosts from SITES on.
COMMONS, WIKIPEDIA, OPENVERSE, MEDIA, SITES = range(5)
SITE_COUNT = 8


class Addresses:
    """Builds URLs, and finds the name or the photo that a request is for."""

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.origins: list[str] = []  # Filled in once the server listens.
        self.numbers = {name: number for number, name in enumerate(contents.names)}

    def origin(self, role: int) -> str:
        return self.origins[role % len(self.origins)]

    def path(self, photo: Photo) -> str:
        return f"{self.numbers[photo.name]}/{photo.number}"

    def image_url(self, photo: Photo) -> str:
        is_on_wiki = photo.place in ("commons", "article")
        host = MEDIA if is_on_wiki else SITES + photo.number % SITE_COUNT
        folder = "private" if photo.fault == "private" else "photos"
        return f"{self.origin(host)}/{folder}/{self.path(photo)}/{quote(photo.file_name)}"

    def page_url(self, photo: Photo) -> str:
        return f"{self.origin(SITES + photo.number % SITE_COUNT)}/view/{self.path(photo)}"

    def name(self, request: web.Request) -> str:
        return self.contents.names[int(request.match_info["name"])]

    def photo(self, request: web.Request) -> Photo:
        return self.contents.photos(self.name(request))[int(request.match_info["number"])]

    def figure(self, photo: Photo, link: str) -> str:
        """A lazily loaded picture with its caption, and some text after it."""
        title = escape(photo.title)
        return (
            f'<figure><a href="{link}"><img src="/blank.gif" data-src="{self.image_url(photo)}" '
            f'alt="{title}"></a><figcaption>Photo of {title}</figcaption></figure>'
            f"<p>{'This page is generated, and these words only fill it. ' * 3}</p>"
        )


def html_page(title: str, parts: list[str], head: str = "") -> web.Response:
    logo = '<img src="/logo.png" width="32" height="32">'
    html = f"<!doctype html><title>{escape(title)}</title>{head}{logo}{''.join(parts)}"
    return web.Response(text=html, content_type="text/html")


def json_answer(value: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(value), status=status, content_type="application/json")
