"""Flickr's photo search."""

from typing import Any

from crawler.licences import ALL_RIGHTS_RESERVED, creative_commons, permits
from crawler.pages.visible import html_to_text
from crawler.politeness.budgets import Budget
from crawler.providers.base import ApiRequest, Cursor, Hit, Hits, Provider, split_position
from processing.reasons import Reason, Refusal

_PAGE_SIZE = 250
_DEPTH = 4000  # Past this the service repeats itself.
_SIZES = ("url_l", "url_c", "url_z", "url_m", "url_o")
_UNAVAILABLE = (0, 105, 201)
_CREATIVE_COMMONS = {
    **{
        str(number): (code, "2.0")
        for number, code in enumerate(("by-nc-sa", "by-nc", "by-nc-nd", "by", "by-sa", "by-nd"), 1)
    },
    **{
        str(number): (code, "4.0")
        for number, code in enumerate(("by", "by-sa", "by-nd", "by-nc", "by-nc-sa", "by-nc-nd"), 11)
    },
}
_LICENCES = {
    "0": ALL_RIGHTS_RESERVED,
    "7": "No known copyright restrictions",
    "8": "US Government Work",
    "9": creative_commons("cc0", "1.0"),
    "10": creative_commons("pdm", "1.0"),
    **{number: creative_commons(*licence) for number, licence in _CREATIVE_COMMONS.items()},
}


class Flickr(Provider):
    name = "flickr"
    default_url = "https://api.flickr.com/services/rest/"
    default_budget = Budget(1, per_minute=60)
    key_variable = "FLICKR_API_KEY"
    key_parameter = "api_key"
    searches_near = True

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        query, near = split_position(query)
        parameters: dict[str, str | int] = {
            "method": "flickr.photos.search",
            "format": "json",
            "nojsoncallback": 1,
            "text": query,
            "sort": "relevance",
            "media": "photos",
            "content_type": 1,
            "safe_search": 1 if self.settings.safe_search else 3,
            "per_page": _PAGE_SIZE,
            "page": cursor or 1,
            "extras": ",".join(("description,license,owner_name,tags,geo", *_SIZES)),
        }
        if near:
            parameters |= {"has_geo": 1, "lat": near[0], "lon": near[1], "radius": 1}
        if (wanted := self.settings.licence) != "any":
            allowed = [number for number, name in _LICENCES.items() if permits(name, wanted)]
            parameters["license"] = ",".join(sorted(allowed, key=int))
        return ApiRequest(parameters)

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        if answer["stat"] != "ok":
            reason = Reason.SERVER_ERROR if answer["code"] in _UNAVAILABLE else Reason.BAD_ANSWER
            raise Refusal(reason, f"error {answer['code']}: {answer.get('message')}")
        photos, page = answer["photos"]["photo"], cursor or 1
        has_more = photos and page < min(int(answer["photos"]["pages"]), _DEPTH // _PAGE_SIZE)
        return Hits([_hit(photo) for photo in photos], page + 1 if has_more else None)


def _hit(photo: dict[str, Any]) -> Hit:
    hit = {
        "source": next((photo[size] for size in _SIZES if photo.get(size)), None),
        "page_url": f"https://www.flickr.com/photos/{photo['owner']}/{photo['id']}",
        "title": photo.get("title"),
        "caption": html_to_text(str(photo.get("description", {}).get("_content", ""))),
        "tags": ", ".join(str(photo.get("tags", "")).split()),
        "author": photo.get("ownername") or photo["owner"],
        "licence": _LICENCES.get(str(photo.get("license"))),
    }
    lat, lon = float(photo.get("latitude") or 0), float(photo.get("longitude") or 0)
    return hit | {"lat": lat, "lon": lon} if lat or lon else hit  # Zeros mean no position.
