"""Ordered streams of candidate images for a name, such as a provider's results for one query.

A slot in a stream is a result's rank and a picture's index within that result. What fills a slot
depends only on stored answers, never on when they came.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from cluster.run.rows import CANDIDATE, Row
from crawler.frontier.frontier import Frontier
from crawler.licences import with_known_licence
from crawler.messages import Result, failure
from crawler.pages.pictures import MAX_PICTURES
from crawler.providers.base import Hit
from crawler.urls import path_features
from processing.ranking.text import Mentions
from processing.reasons import Reason, Refusal
from processing.text.words import name_stems

_COLUMNS = frozenset(CANDIDATE.names)


class AnswerPending(Exception):
    """The slot depends on the answer with this key, which has been asked for."""

    def __init__(self, key: str) -> None:
        self.key = key


class SlotContent(NamedTuple):
    """The candidate in a slot, if any, and whether further slots follow it."""

    row: Row | None = None
    refusal: Result | None = None  # Set if the candidate must not be downloaded.
    referer: str | None = None
    has_next_rank: bool = True
    has_next_index: bool = False
    # The page's probable icons and logos, each with its failure. They take no slots of their own.
    decorations: Sequence[tuple[Row, Result]] = ()


END = SlotContent(has_next_rank=False)


class Subject:
    """The words of a name and its queries, which outrank hints that a picture is a decoration."""

    def __init__(self, name: str, queries: Iterable[str]) -> None:
        self._mentions = Mentions(name, queries)
        self._stems = set(name_stems(name))

    def is_candidate(self, picture: Hit) -> bool:
        if "hint" not in picture or set(name_stems(picture["hint"])) <= self._stems:
            return True
        texts = (picture.get(key) for key in ("alt", "image_title", "title", "caption"))
        return any(map(self._mentions, (unquote(urlsplit(picture["source"]).path), *texts)))


class CandidateStream(ABC):
    """Maps slots to candidates, asking the frontier for the searches and pages that this takes."""

    def __init__(self, frontier: Frontier, subject: Subject, key: str) -> None:
        """`key` tells it from the name's other streams, in every round."""
        self._frontier, self._subject, self.key = frontier, subject, key
        self._settings = frontier.session.settings
        self.last_index = MAX_PICTURES - 1

    @abstractmethod
    def position(self, rank: int, index: int) -> int:
        """Where the slot stands among all of a name's streams. It grows with rank and index."""

    @abstractmethod
    def fill(self, rank: int, index: int, priority: int) -> SlotContent:
        """What the slot holds. Raises `AnswerPending` if that is not known yet."""

    def _page(self, url: str, priority: int) -> Result:
        return answered(*self._frontier.page(url, priority))

    def _candidates(self, pictures: Iterable[Hit]) -> list[Hit]:
        return list(filter(self._subject.is_candidate, pictures))

    def _page_slot(
        self, page: Result, pictures: list[Hit], index: int, origin: Row, details: Hit | None = None
    ) -> SlotContent:
        """The slot of a page's candidate number `index`. `details` override the page's own."""
        title = {"page_title": page.get("title") or None}
        decorations = [
            (candidate_row(title, picture, origin), _as_decoration(picture["hint"]))
            for picture in (pictures if index == 0 else ())
            if not self._subject.is_candidate(picture)
        ]
        candidates = self._candidates(pictures)
        if index >= len(candidates):
            return SlotContent(decorations=decorations)
        return SlotContent(
            candidate_row(title, candidates[index], details or {}, origin),
            page.get("opt_out") or self._if_sensitive(details or {}),
            page.get("referer"),
            has_next_index=index + 1 < len(candidates),
            decorations=decorations,
        )

    def _if_sensitive(self, hit: Hit) -> Result | None:
        if self._settings.safe_search and "sensitive" in hit:
            return failure(Refusal(Reason.SENSITIVE, hit["sensitive"]))
        return None


def answered(key: str, answer: Result | None) -> Result:
    """The answer, or else raises `AnswerPending`."""
    if answer is None:
        raise AnswerPending(key)
    return answer


def candidate_row(*layers: dict[str, Any]) -> Row:
    """A row from the columns in `layers`, of which the later win."""
    row = {key: value for layer in layers for key, value in layer.items() if key in _COLUMNS}
    return with_known_licence(row) | path_features(row["source"])


def _as_decoration(hint: str) -> Result:
    return failure(Refusal(Reason.DECORATION, f"taken for an icon or a logo, because of {hint!r}"))
