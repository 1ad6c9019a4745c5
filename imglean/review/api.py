"""What the review page can ask of a run. Each method in `CALLS` takes and gives JSON values."""

import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from typing import Annotated, Any, Literal, Protocol

from pydantic import Field

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.run.lease import hold_lease
from cluster.run.rows import Row
from cluster.run.shards import read_image
from cluster.store import Store, open_store
from crawler.keywords.names import Name
from imglean.audit.findings import Audit
from imglean.dataset.corrections import correction_files
from imglean.dataset.meanings import Meaning, read_meanings, record_meanings
from imglean.dataset.results import unlabelled_tables
from imglean.dataset.summaries import ResultIndex
from imglean.inputs.meanings import given_meanings
from imglean.models.base import Models
from imglean.review import run_state, searching
from imglean.review.alike import alike_groups
from imglean.review.auditing import AUDIT_VIEWS, audit_listing, run_audit
from imglean.review.jobs import Jobs
from imglean.review.labelling import Change, LabelCache, PictureId
from imglean.review.listing import Group, Listing
from imglean.review.open_views import OpenViews
from imglean.review.outlines import OutlineEditor, Tool
from imglean.review.pictures import PictureSource
from imglean.review.recent import Recent
from imglean.review.searching import Findings
from imglean.review.snapshot import Snapshot
from imglean.review.views import Filters, counted_views, filter_choices, ordered_rows
from imglean.settings import Settings

Place = Annotated[int, Field(ge=0)]
Text = Annotated[str, Field(min_length=1, max_length=500)]
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[list[str | None], Field(max_length=1)]  # One name, or none for the whole run.

PAGE = 100  # Cards in one answer.
CALLS = (
    *(
        "state",
        "first_name",
        "names",
        "view",
        "views",
        "choices",
        "found",
        "cards",
        "outlines",
        "pictures",
    ),
    *("label", "search", "like", "correct", "uncorrect", "rerank", "meaning", "describe", "export"),
)
_EXPORT_OPTIONS = {"names", "ids", "best", "licence", "min_side", "resize", "split"}


class Reviewed(Protocol):
    """The methods of `Run` that the page starts."""

    def process(self, *, until: str) -> object: ...

    @property
    def export(self) -> Callable[..., int]: ...


class ReviewApi:
    def __init__(
        self,
        store: Store,
        settings: Callable[[], Settings],
        models: Callable[[], Models],
        open_run: Callable[[Progress], Reviewed],
    ) -> None:
        """Settings and models are asked for each time, since another command may change them."""
        self._store, self._settings, self._open_run = store, settings, open_run
        self._models, self._audits = models, Recent[Audit](2)
        self._labels, self._jobs = LabelCache(store), Jobs()
        self._open = OpenViews(store, self._labels)
        self._editor, self._findings = OutlineEditor(store), Recent[Findings](200)
        self.source = PictureSource(store)

    def close(self) -> None:
        self._jobs.close()

    def state(self) -> Row:
        """Give the versions that a page polls, to follow other pages and commands."""
        return {
            "writer": run_state.writer(self._store),
            "results": run_state.change_token(self._store),
            "labels": self._labels.refreshed().version,
            "corrections": run_state.corrections_token(self._store),
            "job": self._jobs.state,
        }

    def first_name(self) -> list[str | None]:
        """Give the name to open first, without counting them all. An empty run has none."""
        if summaries := ResultIndex.read(self._store).names:
            return [summaries[0].name]
        return [table["name"][0].as_py() for table in islice(unlabelled_tables(self._store, []), 1)]

    def warm_up(self) -> None:
        """Read the first view while the user is still opening the page, which reports any error."""
        with suppress(ImgleanError):
            if names := self.first_name():
                self._open.snapshot(names).labelled(self._labels.refreshed())

    def names(self) -> list[Row]:
        return run_state.listed_names(self._store)

    def view(
        self, names: Names, view: str, filters: Filters, anchor: PictureId | None = None
    ) -> Row:
        """Open a view of one name or of all. `anchor` is a picture whose place is wanted."""
        labels = self._labels.refreshed()
        snapshot = self._open.snapshot(names or None)
        if names and not len(snapshot.table):
            raise InputError(f"The run has no name {names[0]!r}.")
        if names and view == "alike":
            listing = self._open.grouped(alike_groups(self._store, self._models(), snapshot))
        elif not names and view in AUDIT_VIEWS:
            audit = self._audits.get(key := f"{snapshot.version} {labels.version}")
            audit = audit or self._audits.put(key, run_audit(self._store, self._models()))
            listing = audit_listing(audit, view, snapshot)
        else:
            cut = self._settings().rank.min_score
            listing = Listing(snapshot, ordered_rows(snapshot.labelled(labels), view, cut))
        return self._opened(listing.filtered(filters), anchor)

    def views(self, names: Names, filters: Filters) -> list[Row]:
        """Count the views of one name or of all, under the present labels."""
        snapshot = self._open.snapshot(names or None)
        labelled = snapshot.labelled(self._labels.latest())
        passing = filters.passing(snapshot.table)[labelled["row"].to_numpy()]
        summaries = (s for s in ResultIndex.read(self._store).names if s.name in names)
        shapes = {f"cluster {n}": path for s in summaries for n, path in enumerate(s.drawings)}
        views = counted_views(labelled.filter(passing), is_one_name=bool(names))
        if not names:
            views += [{"key": key, "title": title} for key, title in AUDIT_VIEWS.items()]
        return [view | {"shape": shapes.get(view["key"])} for view in views]

    def choices(self, listing: str) -> Row:
        """List the values that the filters can take."""
        return filter_choices(self._open.listing(listing).snapshot.table)

    def found(self, key: str, filters: Filters, anchor: PictureId | None = None) -> Row:
        """Open the findings of a search, or what a ranking changed."""
        if (findings := self._findings.get(key)) is None:
            raise InputError("These results are no longer held. Search again.")
        return self._shown(findings, filters, anchor)

    def search(self, text: Text, filters: Filters, anchor: PictureId | None = None) -> Row:
        return self._shown(searching.by_text(self._store, self._models(), text), filters, anchor)

    def cards(self, listing: str, page: Place) -> Row:
        labels, start = self._labels.latest(), page * PAGE
        cards = self._open.listing(listing).cards(start, start + PAGE, labels, self.source)
        return {"page": page, "cards": cards, "labels": labels.version}

    def outlines(self, listing: str, page: Place) -> list[Row | None]:
        opened = self._open.listing(listing)
        return self._editor.drawn(opened.snapshot, opened.order[page * PAGE : (page + 1) * PAGE])

    def pictures(self, listing: str, ranges: list[list[int]], clusters: bool = False) -> list[Row]:
        """Identify the pictures in ranges of places, or all of those in their clusters."""
        opened = self._open.listing(listing)
        rows = opened.rows_at(ranges)
        return opened.labellable(opened.whole_clusters(rows) if clusters else rows)

    def label(self, request: str, changes: list[Change]) -> Row:
        arriving = {(change.verdict, change.id) for change in changes}
        labelled = {(change.name, change.id) for change in changes if change.verdict is not None}
        self._open.check_known([picture for picture in labelled if picture not in arriving])
        saved = self._labels.save(request, changes)
        return {"labels": saved.version, "undo": [change.model_dump() for change in saved.undo]}

    def like(self, listing: str, place: Place) -> str:
        """Search for more like one of the run's pictures, and give the key of the findings."""
        snapshot, number = self._picture_at(listing, place)
        data = read_image(self._store, snapshot.rows([number])[0])
        return self._remembered(searching.like_picture(self._store, self._models(), data))

    def like_photo(self, data: bytes) -> str:
        """Search for an uploaded photo, and give the key of the findings. Raises `Refusal`."""
        return self._remembered(
            searching.like_photo(self._store, self._models(), self._settings(), data)
        )

    def correct(self, listing: str, place: Place, x: Share, y: Share, tool: Tool) -> None:
        self._editor.click(*self._picture_at(listing, place), x, y, tool, self._models())

    def uncorrect(self, listing: str, place: Place, what: Literal["last", "all"]) -> None:
        snapshot, number = self._picture_at(listing, place)
        [row] = snapshot.rows([number])
        (self._editor.undo if what == "last" else self._editor.reset)((row["name"], row["id"]))

    def rerank(self) -> Row:
        """Start `process`. The job's result counts the pictures whose verdict changed."""
        return self._jobs.start("ranking", self._rank)

    def meaning(self, name: str) -> Row:
        meaning = read_meanings(self._store).get(name, Meaning())
        return asdict(meaning) | {"is_read": self._models().text is not None}

    def describe(self, name: str, description: str, exclusions: str) -> Row:
        """Change what a name means, and rank again. `exclusions` are separated by semicolons."""
        things = [thing for part in exclusions.split(";") if (thing := part.strip())]
        given = Name(name, description=description.strip() or None, exclusions=tuple(things))
        [new] = given_meanings([given], download_wordnet=False).meanings.values()

        def work(progress: Progress) -> Row:
            with hold_lease(store := open_store(self._store.location)):
                earlier = read_meanings(store).get(name, Meaning())  # Its sense and examples stay.
                meaning = replace(earlier, description=new.description, exclusions=new.exclusions)
                record_meanings(store, {name: meaning})
            return self._rank(progress)

        return self._jobs.start("ranking", work)

    def export(self, folder: str, format: str, options: dict[str, Any]) -> Row:
        """Start an export to a folder beside the run. A page may write nowhere else."""
        if not re.fullmatch(r"\w[\w .-]{0,99}", folder):
            raise InputError("Give the export a name of letters, digits, spaces and hyphens.")
        if unknown := options.keys() - _EXPORT_OPTIONS:
            raise InputError(f"An export has no option {min(unknown)!r}.")
        destination = f"{export_folder(self._store)}/{folder}"

        def work(progress: Progress) -> Row:
            count = self._open_run(progress).export(destination, format, **options)
            return {"count": count, "destination": destination}

        return self._jobs.start("export", work)

    def _rank(self, progress: Progress) -> Row:
        store = self._store
        has_shapes = any("shapes" in summary.parts for summary in ResultIndex.read(store).names)
        before = run_state.kept_pictures(store)
        until = "shapes" if has_shapes or correction_files(store) else "rank"
        self._open_run(progress).process(until=until)
        after = run_state.kept_pictures(store)
        changed = [picture for picture in after if before.get(picture) != after[picture]]
        kept = Group("Newly kept", [picture for picture in changed if after[picture]])
        dropped = Group("Newly dropped", [picture for picture in changed if not after[picture]])
        key = self._remembered(Findings("Changed by the ranking", [kept, dropped]))
        return {"kept": len(kept.pictures), "dropped": len(dropped.pictures), "found": key}

    def _shown(self, findings: Findings, filters: Filters, anchor: PictureId | None) -> Row:
        listing = self._open.grouped(findings.groups).filtered(filters)
        return self._opened(listing, anchor) | {"title": findings.title, "header": findings.header}

    def _opened(self, listing: Listing, anchor: PictureId | None) -> Row:
        key = self._open.add(listing)
        place = anchor and listing.place_of((anchor.name, anchor.id))
        return {
            "listing": key,
            "version": listing.snapshot.version,
            "count": len(listing.order),
            "groups": listing.groups,
            "anchor": place,
            "first": self.cards(key, (place or 0) // PAGE),
        }

    def _picture_at(self, listing: str, place: int) -> tuple[Snapshot, int]:
        opened = self._open.listing(listing)
        [number] = opened.rows_at([[place, place + 1]]).tolist()
        if opened.snapshot.rows([number])[0]["status"] == "failed":
            raise InputError("There is no picture here.")
        return opened.snapshot, number

    def _remembered(self, findings: Findings) -> str:
        self._findings.put(key := secrets.token_hex(8), findings)
        return key


def export_folder(store: Store) -> str:
    return f"{store.location}-exports"
