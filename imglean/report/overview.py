"""The report's front page: the run's totals, a line for each name, and a map that compares them."""

from datetime import UTC, datetime
from importlib.resources import files

from cluster.engine import Engine
from cluster.store import Store
from imglean.dataset.attention import urgency
from imglean.dataset.keys import digest
from imglean.dataset.kinds import read_kinds
from imglean.dataset.results import OVERVIEW
from imglean.dataset.status import Status, status_from
from imglean.dataset.summaries import ResultIndex
from imglean.report.comparison import MAX_COMPARED, compare_names
from imglean.report.groups import compared_groups
from imglean.report.templating import render
from imglean.report.thumbnails import STRIP_PICTURES

STATE = "report/state.json"  # It changes whenever the results do.
_STATIC_FILES = ("theme.css", "report.css", "search.js", "names.js", "map.js")


def write_overview(engine: Engine, store: Store, index: ResultIndex) -> None:
    """Write the front page, and the styles and scripts that all pages share, if they changed."""
    status = status_from(store, {summary.name: summary for summary in index.names})
    static = {f"report/{name}": static_file(name) for name in _STATIC_FILES}
    pages = [summary.page for summary in index.names]
    state = digest(pages, status.names, status.remarks, [data.decode() for data in static.values()])
    if store.read_json(STATE) != state or not {OVERVIEW, *static} <= store.list("report").keys():
        for key, data in static.items():
            store.write(key, data)
        engine.map(_write, [(store, index, status)])  # A worker has the algorithms loaded.
        store.write_json(STATE, state)


def static_file(name: str) -> bytes:
    return (files("imglean.report") / "static" / name).read_bytes()


def run_title(store: Store) -> str:
    """Give the last part of the run's location."""
    return store.location.replace("\\", "/").rpartition("/")[2]


def _write(task: tuple[Store, ResultIndex, Status]) -> None:
    store, index, status = task
    total = status.total
    has_shapes = len(index.names) > 1 and total.prototypes is not None
    page = render(
        "index.html",
        title=run_title(store),
        written=datetime.now(UTC).astimezone(),
        status=status,
        total=total,
        names=sorted(
            enumerate(status.names), key=lambda entry: urgency(entry[1].name, entry[1].attention)
        ),
        summaries={summary.name: summary for summary in index.names},
        kinds=read_kinds(store),
        strip_pictures=STRIP_PICTURES,
        comparison=compare_names(store) if has_shapes and total.kept <= MAX_COMPARED else None,
        groups=compared_groups(store, index),
        is_too_large_to_compare=has_shapes and total.kept > MAX_COMPARED,
    )
    store.write(OVERVIEW, page)
