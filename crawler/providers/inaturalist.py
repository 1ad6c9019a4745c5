"""Research-grade observations on iNaturalist, for living things."""

import re
from collections.abc import Iterator
from typing import Any

from crawler.licences import ALL_RIGHTS_RESERVED, creative_commons, permits
from crawler.politeness.budgets import Budget
from crawler.providers.base import ApiRequest, Cursor, Hit, Hits, Provider
from processing.text.words import name_stems

_PAGE_SIZE = 100  # Records are large.
_LICENCES = ("cc0", "cc-by", "cc-by-sa", "cc-by-nd", "cc-by-nc", "cc-by-nc-sa", "cc-by-nc-nd")


class INaturalist(Provider):
    """The first call finds the taxon. Later ones page by id, which has no depth limit."""

    name = "inaturalist"
    default_url = "https://api.inaturalist.org/v1"
    default_budget = Budget(1, per_minute=60, per_day=10_000)
    sample_query = "mallard"
    takes_keywords = False  # A taxon's observations include those of its descendants.

    def ask(self, query: str, cursor: Cursor) -> ApiRequest:
        if cursor is None:
            return ApiRequest({"q": query, "per_page": 30}, "taxa/autocomplete")
        parameters = {
            **cursor,
            "photos": "true",
            "quality_grade": "research",
            "order_by": "id",
            "order": "desc",
            "per_page": _PAGE_SIZE,
        }
        if (wanted := self.settings.licence) != "any":
            allowed = [code for code in _LICENCES if permits(creative_commons(code), wanted)]
            parameters["photo_license"] = ",".join(allowed)
        return ApiRequest(parameters, "observations")

    def parse(self, answer: Any, query: str, cursor: Cursor) -> Hits:
        results = answer["results"]
        if cursor is None:
            taxon = next((taxon for taxon in results if _is_called(taxon, query)), None)
            return Hits([], taxon and {"taxon_id": taxon["id"]})
        hits = [hit for observation in results for hit in self._hits(observation)]
        has_more = results and answer["total_results"] > len(results)
        return Hits(hits, {**cursor, "id_below": results[-1]["id"]} if has_more else None)

    def _hits(self, observation: dict[str, Any]) -> Iterator[Hit]:
        """The first photo that the filter allows. The others mostly show the same individual."""
        taxon, user = observation.get("taxon") or {}, observation.get("user") or {}
        # An obscured position is moved by many kilometres.
        point = None if observation.get("obscured") else observation.get("geojson")
        lon, lat = point["coordinates"] if point else (None, None)
        for photo in observation["photos"]:
            code = photo.get("license_code")
            licence = _licence_name(code) if code else ALL_RIGHTS_RESERVED
            if permits(licence, self.settings.licence):
                yield {
                    "source": re.sub(r"/square\b", "/large", photo.get("url") or ""),
                    "page_url": observation["uri"],
                    "title": taxon.get("preferred_common_name") or taxon.get("name"),
                    "caption": observation.get("description"),
                    "tags": taxon.get("name"),
                    "author": user.get("name") or user.get("login") or photo.get("attribution"),
                    "licence": licence,
                    "lat": lat,
                    "lon": lon,
                }
                return


def _licence_name(code: str) -> str:
    """The service gives no version. Its pages link to the current ones."""
    return creative_commons(code, "1.0" if code.lower() == "cc0" else "4.0")


def _is_called(taxon: dict[str, Any], query: str) -> bool:
    """Autocomplete matches any prefix, so "chair" would find a bulrush named after chairmakers."""
    names = (taxon.get(key) or "" for key in ("name", "preferred_common_name", "matched_term"))
    return any(name_stems(name) == name_stems(query) for name in names if name)
