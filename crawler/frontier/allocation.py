"""Plan a name's next round from what its downloads have yielded, as a batched bandit.

A stream's yield is the share of its recent images that were kept. With few images, that of its
source and of its query stands in for it. Nothing here is random, and nothing depends on timing.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cluster.run.rows import Row
from crawler.frontier.plan import place_of
from crawler.frontier.rounds import Pace, Round, RoundEnd, origins, stream_key

JUDGED_COLUMNS = ["id", "status", "source", "order", "provider", "query", "mode"]


@dataclass(frozen=True)
class AllocationParameters:
    """Set by reasoning. The first round's size was chosen on simulated streams of 5% to 70%."""

    first_round: int = 12  # Images, or an eighth of those wanted if that is more.
    smallest_round: int = 4
    prior_images: float = 2  # The weight of a wider group's yield in a narrower one's.
    recent_images: int = 12  # A stream is judged by so many, or by its later half if that is more.
    greed: int = 4  # A stream's share goes with this power of its yield.
    max_stride: float = 64
    surprise: float = 3  # A site is avoided if its record has a probability under e^-3 by chance.
    dry_images: int = 60  # A name has run dry if, of so many latest images,
    dry_kept: int = 1  # at most so many were kept.


ALLOCATION = AllocationParameters()


class _Tally(NamedTuple):
    kept: int
    images: int

    def estimate(self, prior: float) -> float:
        weight = ALLOCATION.prior_images
        return (self.kept + weight * prior) / (self.images + weight)


def first_round(want: int, limit: int) -> Round:
    """A small round in the fixed order, which tries the streams out."""
    return Round(min(want, limit, max(ALLOCATION.first_round, want // 8)))


def next_round(
    last: Round, end: RoundEnd, judged: Sequence[Row], missing: int, limit: int
) -> Round | None:
    """The round that should bring `missing` more kept images, or None if the name must stop.

    `judged` are the name's rows, with the `JUDGED_COLUMNS`. `limit` caps its downloads.
    """
    rows = sorted(
        (row for row in judged if row["id"] and row["order"] is not None),
        key=lambda row: row["order"],
    )
    has_ended = end.stored < last.limit
    has_untried = last.avoided if has_ended else set(end.streams) - last.paces.keys()
    if end.stored >= limit or (not has_untried and (has_ended or _is_dry(rows))):
        return None
    by_stream = _by_stream(rows, end.streams)
    yields = _yields(by_stream)
    latest = {
        key: sum(place_of(row["order"]).position >= last.start for row in found)
        for key, found in by_stream.items()
    }
    paces = _paces(last, end, yields, latest)
    # A stream that gave nothing in the last round has probably ended, and is not counted on.
    shares = {
        key: count * last.paces.get(key, Pace()).stride / paces[key].stride
        for key, count in latest.items()
    }
    expected = sum(share * yields[key][0] for key, share in shares.items())
    size = math.ceil(missing * sum(shares.values()) / expected) if expected else missing
    # The downloads at most double, so that what is learnt is used before much more is spent.
    size = min(max(size, ALLOCATION.smallest_round), max(end.stored, ALLOCATION.first_round))
    may_avoid = last.may_avoid and not has_ended
    avoided = _poor_origins(rows, end.streams) if may_avoid else []
    return Round(min(end.stored + size, limit), end.position + 1, paces, avoided, may_avoid)


def _is_dry(rows: Sequence[Row]) -> bool:
    kept, images = _tally(rows[-ALLOCATION.dry_images :])
    return images == ALLOCATION.dry_images and kept <= ALLOCATION.dry_kept


def _by_stream(rows: Sequence[Row], streams: Sequence[str]) -> dict[str, list[Row]]:
    """A row names its search. That of another kind of stream has only the stream's number."""
    found: dict[str, list[Row]] = {key: [] for key in streams}
    for row in rows:
        key, number = stream_key(row["provider"], row["query"]), place_of(row["order"]).stream
        if key in found:
            found[key].append(row)
        elif number < len(streams) and streams[number].startswith(stream_key(row["provider"])):
            found[streams[number]].append(row)
    return found


def _yields(by_stream: dict[str, list[Row]]) -> dict[str, tuple[float, float]]:
    """The mean and the standard deviation of each stream's yield."""
    recent = {
        key: rows[-max(ALLOCATION.recent_images, len(rows) // 2) :]
        for key, rows in by_stream.items()
    }
    overall = _tally(row for rows in recent.values() for row in rows).estimate(0.5)
    yields = {}
    for key, rows in recent.items():
        log_odds = _logit(overall)
        for part in (0, 2):  # The other streams of its source, and then those of its query.
            alike = (
                row
                for other, others in recent.items()
                if other != key and other.partition(" ")[part] == key.partition(" ")[part]
                for row in others
            )
            log_odds += _logit(_tally(alike).estimate(overall)) - _logit(overall)
        mean = _tally(rows).estimate(1 / (1 + math.exp(-log_odds)))
        yields[key] = mean, math.sqrt(mean * (1 - mean) / (len(rows) + ALLOCATION.prior_images + 1))
    return yields


def _paces(
    last: Round, end: RoundEnd, yields: dict[str, tuple[float, float]], latest: dict[str, int]
) -> dict[str, Pace]:
    """Strides from an upper confidence bound, so that a stream in doubt is tried again."""
    bounds = {key: min(mean + deviation, 1) for key, (mean, deviation) in yields.items()}
    best = max((bounds[key] for key in bounds if latest[key]), default=0)
    elapsed = max(end.position - 1 - last.start, 0)  # The last position was not taken in full.
    paces = {}
    for key, bound in bounds.items():
        earlier = last.paces.get(key, Pace())
        stride = min(max((best / bound) ** ALLOCATION.greed, 1), ALLOCATION.max_stride)
        paces[key] = Pace(round(earlier.reached + elapsed / earlier.stride, 3), round(stride, 3))
    return paces


def _poor_origins(rows: Sequence[Row], streams: Sequence[str]) -> list[str]:
    """The sites, modes and keywords that yield under half of what the rest of their source does."""
    by_source: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_source[row["provider"]].append(row)
    poor = []
    for source, found in by_source.items():
        images: Counter[str] = Counter()
        kept: Counter[str] = Counter()
        for row in found:
            groups = origins(row)
            # A query with a stream of its own has its stride. Without results, no neighbour comes.
            names = [groups.site] + [groups.mode] * (row["mode"] == "neighbour")
            names += [groups.query] * (stream_key(source, row["query"]) not in streams)
            images.update(names)
            kept.update(names if row["status"] == "kept" else ())
        total = _tally(found)
        for origin, count in images.items():
            rest = _Tally(total.kept - kept[origin], total.images - count)
            own, usual = kept[origin] / count, rest.estimate(total.kept / total.images)
            if 2 * own < usual and count * _divergence(own, usual) > ALLOCATION.surprise:
                poor.append(origin)
    return sorted(poor)


def _tally(rows: Iterable[Row]) -> _Tally:
    verdicts = [row["status"] == "kept" for row in rows]
    return _Tally(sum(verdicts), len(verdicts))


def _divergence(seen: float, expected: float) -> float:
    """Kullback and Leibler's, between two shares. By Chernoff's bound, it limits a tail."""
    pairs = (seen, expected), (1 - seen, 1 - expected)
    return sum(share * math.log(share / other) for share, other in pairs if share)


def _logit(share: float) -> float:
    return math.log(share / (1 - share))
