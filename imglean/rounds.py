"""Download and judge in rounds, until each name has the kept pictures that are wanted.

A round is stored before any of it is downloaded, and is judged only once it is complete. A rerun
therefore finishes the same round, and goes on from the same verdicts.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cluster.progress import Progress
from crawler.frontier.allocation import JUDGED_COLUMNS, first_round, next_round
from crawler.frontier.journal import log_lengths
from crawler.frontier.rounds import Round, read_rounds, write_rounds
from crawler.harvest import Harvest
from crawler.session import Session
from imglean.dataset.results import name_summaries, name_tables


def harvest_in_rounds(
    session: Session,
    work: Harvest,
    names: Sequence[str],
    want: int,
    download: Callable[[Session], None],
    judge: Callable[[], None],
    progress: Progress,
) -> None:
    """Crawl until each name has `want` kept pictures, has reached the limit, or has run dry.

    `download` carries out the work's next crawl, and `judge` brings the run's verdicts up to date.
    """
    store, limit = session.store, session.settings.limit
    rounds, began = read_rounds(store), log_lengths(store)
    due = {name: rounds.get(name) or first_round(want, limit) for name in names}
    due = {name: replace(last, limit=min(last.limit, limit)) for name, last in due.items()}
    while due:
        rounds |= due
        write_rounds(store, rounds)
        work.set_rounds(due, want)
        download(session)
        session = replace(session, began=began)
        judge()
        # A verdict can change as the run grows, so even a name that had enough is counted again.
        summaries = name_summaries(store)
        kept = {name: summaries[name].kept if name in summaries else 0 for name in names}
        short = {name for name in names if kept[name] < want}
        due = {}
        for table in name_tables(store, JUDGED_COLUMNS, short):
            name, rows = table["name"][0].as_py(), table.select(JUDGED_COLUMNS).to_pylist()
            following = next_round(rounds[name], work.ends[name], rows, want - kept[name], limit)
            if following:
                due[name] = following
        if due:
            progress.note(_interim(kept, want, due))


def _interim(kept: dict[str, int], want: int, due: dict[str, Round]) -> str:
    found = sum(min(count, want) for count in kept.values())
    return (
        f"Kept {found:,} of the {want * len(kept):,} pictures wanted. "
        f"Names in the next round: {len(due):,}."
    )
