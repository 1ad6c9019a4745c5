"""A caption list as a source of a harvest."""

from collections.abc import Callable, Mapping, Sequence

from cluster.engine import Engine
from cluster.progress import Progress
from crawler.keywords.names import Name
from crawler.session import Session
from imglean.captions.criteria import Criteria, Terms
from imglean.captions.lists import list_files
from imglean.captions.shortlists import Shortlists, make_shortlists
from imglean.inputs.columns import checked_columns
from imglean.paths import Location

# A shortlist has twice the limit and so many more, since many links of a published list are dead.
_SPARE_CANDIDATES = 50


class CaptionSource:
    """A list that does not exist is an error as soon as this is made."""

    def __init__(self, location: Location, columns: Mapping[str, str] | None) -> None:
        self._files, self._columns = list_files(location), checked_columns(columns)

    def search(
        self,
        engine: Engine,
        session: Session,
        names: Sequence[Name],
        keywords: Callable[[Name], Sequence[str]],
        min_side: int,
        progress: Progress,
    ) -> Shortlists:
        """Each name's best rows among those that pass the crawl's filters and `min_side`."""
        crawl = session.settings
        terms = [Terms(name.text, tuple(keywords(name)), name.exclusions) for name in names]
        size = 2 * crawl.limit + _SPARE_CANDIDATES
        criteria = Criteria(size, crawl.licence, min_side, crawl.safe_search)
        found = make_shortlists(
            engine, session.store, self._files, self._columns, terms, criteria, progress
        )
        progress.note(
            f"Captions read: {found.captions:,}. Matches: {found.matches:,}. "
            f"Shortlisted: {found.candidates:,}."
        )
        return found
