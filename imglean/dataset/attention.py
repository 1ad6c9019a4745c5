"""Find the names that need attention, each with its cause and what to do about it.

`status`, the report's front page and the review page all show these concerns.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from imglean.dataset.summaries import NameSummary, name_order
from processing.reasons import Reason


@dataclass(frozen=True)
class Thresholds:
    """When a name is worth a warning. These are conventions, and are not fitted to data."""

    lost_share: float = 0.5  # Of a name's pictures.
    confused_share: float = 0.1  # Of a name's pictures, that look like one other name.
    confused_count: int = 3


@dataclass(frozen=True)
class Concern:
    cause: str  # One of `CAUSES`.
    problem: str  # With this name's figures.
    advice: str  # The same for all names that share the cause and the main reason.


# The heading of each cause in a summary, from the gravest to the mildest.
CAUSES = {
    "nothing_found": "Nothing was found for",
    "wanted": "Fewer pictures were kept than wanted for",
    "failed": "Most pictures could not be obtained for",
    "dropped": "Most pictures were dropped for",
    "confused": "Often confused with another name",
    "shortfall": "Short of the limit",
}
_THRESHOLDS = Thresholds()
_MORE_SOURCES = "Check the spelling, or add keywords or other sources, and harvest again."
_RETRY = "Run the same command again later, which tries these again."
_FORBIDDEN = "Their owners do not allow crawling. Use other sources."
_COPIES = "The sources repeat the same pictures. Add keywords or other sources."
_ADVICE: dict[str, str] = {
    Reason.DRAWING: "To keep drawings, process with --keep-drawings, or add your own specimens "
    "with --curated.",
    Reason.LOW_SCORE: "Look at them with `imglean serve`. If they are right, accept a few and "
    "rank again. If they are wrong, describe the name better or change its keywords.",
    Reason.TOO_SMALL: "To keep small pictures, lower the setting filter.min_side.",
    Reason.HTTP_ERROR: "The servers refused the requests. Check the URLs, or use other sources.",
    Reason.NOT_FOUND: "The pictures are no longer at these URLs. Use a newer list or search again.",
    Reason.LICENCE: "Widen --licence, or use a source that states licences.",
    Reason.PRIVATE_ADDRESS: "If the server is yours, name its address with --allow-network.",
    Reason.UNREADABLE: "Check that the files exist and may be read, and add them again.",
    **dict.fromkeys((Reason.DUPLICATE, Reason.NEAR_DUPLICATE), _COPIES),
    **dict.fromkeys((Reason.ROBOTS, Reason.NOAI, Reason.TDM_RESERVED), _FORBIDDEN),
    **dict.fromkeys((Reason.DNS, Reason.CONNECTION, Reason.TIMEOUT, Reason.SERVER_ERROR), _RETRY),
    **dict.fromkeys((Reason.THROTTLED, Reason.DEFERRED, Reason.ROBOTS_UNREACHABLE), _RETRY),
}
_GENERAL_ADVICE = "`imglean serve` shows each picture with its reason."


def find_concerns(
    summary: NameSummary, limit: int, run_names: Collection[str | None], wanted: int | None = None
) -> list[Concern]:
    """List what is amiss with one name, the main cause first.

    `limit` is the number of downloads that were asked for, or 0 if the name was not searched for.
    With `wanted`, a number of kept pictures was asked for, and `limit` only caps the downloads.
    """
    if not summary.found:
        return [Concern("nothing_found", "Nothing was found.", _MORE_SOURCES)]
    if wanted:  # A name that has enough has made up for all of its losses.
        short = [_short_of(wanted, summary, limit), *_losses(summary, limit)]
        return [*(short if summary.kept < wanted else ()), *_confusions(summary, run_names)]
    concerns = [*_losses(summary, limit), *_confusions(summary, run_names)]
    if (shortfall := limit - summary.downloaded) > 0:
        problem = f"{shortfall:,} short of the limit of {limit:,}."
        concerns.append(Concern("shortfall", problem, "Add keywords or other sources."))
    return concerns


def urgency(name: str | None, concerns: list[Concern]) -> tuple[object, ...]:
    """Give a sort key that puts the gravest causes first, and the healthy names last."""
    return [*CAUSES].index(concerns[0].cause) if concerns else len(CAUSES), name_order(name)


def _short_of(wanted: int, summary: NameSummary, limit: int) -> Concern:
    problem = f"Kept {summary.kept:,} of the {wanted:,} wanted"
    if summary.downloaded >= limit:
        advice = "Raise --limit, and harvest again."
        return Concern("wanted", f"{problem}, at the limit of {limit:,} downloads.", advice)
    advice = "Add keywords or other sources, and harvest again."
    return Concern("wanted", f"{problem}, from {summary.downloaded:,} downloads.", advice)


def _losses(summary: NameSummary, limit: int) -> Iterator[Concern]:
    """Report a name that lost most of its pictures, other than by the user's own labels."""
    dropped = {why: count for why, count in summary.dropped.items() if why != Reason.REJECTED}
    # A search that reached its limit has made up for its failed downloads.
    failed = {} if 0 < limit <= summary.downloaded else summary.failed
    counts = {"failed": sum(failed.values()), "dropped": sum(dropped.values())}
    total = sum(counts.values()) + summary.kept + summary.dropped.get(Reason.REJECTED, 0)
    if sum(counts.values()) <= _THRESHOLDS.lost_share * total:
        return
    cause = max(counts, key=counts.__getitem__)
    reasons = failed if cause == "failed" else dropped
    reason = max(reasons, key=reasons.__getitem__)
    lost = sum(counts.values())
    share = "all" if reasons[reason] == lost else f"{reasons[reason]:,} of them"
    problem = (
        f"Lost {lost:,} of {total:,} pictures, {share} {cause} as “{reason.replace('_', ' ')}”."
    )
    yield Concern(cause, problem, _ADVICE.get(reason, _GENERAL_ADVICE))


def _confusions(summary: NameSummary, run_names: Collection[str | None]) -> Iterator[Concern]:
    least = max(_THRESHOLDS.confused_count, _THRESHOLDS.confused_share * summary.downloaded)
    suggested: Mapping[str, int] = summary.suggested
    for other in sorted(suggested, key=lambda other: (-suggested[other], other)):
        if suggested[other] >= least and other in run_names and other != summary.name:
            yield Concern(
                "confused",
                f"{suggested[other]:,} of {summary.downloaded:,} pictures look like “{other}”.",
                "Move them with `imglean serve`, or say in the names file how the names differ.",
            )
