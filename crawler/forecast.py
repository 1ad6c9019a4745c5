"""Say before a crawl how long the providers' limits will make it take."""

import math
from collections import Counter
from collections.abc import Sequence

from crawler.keywords.names import Queries
from crawler.politeness.budgets import Budgets
from crawler.providers.base import Provider

_THUMBNAIL_BYTES = 200_000
_CREDIT_CALLS = 2  # For each search for articles.
_SLOW_ANSWER_SECONDS = 1.5
_WIKIMEDIA = ("wikimedia.org", "wikipedia.org")


def forecast(names: Sequence[Queries], sources: Sequence[Provider], limit: int) -> list[str]:
    """Remarks on time and quotas. Groups run side by side, so the slowest sets the time."""
    requests: Counter[str] = Counter()
    budgets = {source.group: source.budget for source in sources}
    for source in sources:
        searches = sum(len(name.queries) if source.takes_keywords else 1 for name in names)
        searches += sum(len(source.subject_searches(name)) for name in names)
        requests[source.group] += searches * (1 + _CREDIT_CALLS * bool(source.credits))

    remarks, seconds, worst = [], {}, 0.0
    for group, count in requests.items():
        quota = budgets[group].per_day or count
        seconds[group] = min(count, quota) * budgets[group].interval
        if rest := budgets[group].rest_after_slow_answer:
            worst = max(worst, min(count, quota) * (_SLOW_ANSWER_SECONDS + rest))
        if count > quota:
            remarks.append(
                f"{group} allows {quota:,} requests a day, and these names could use {count:,} "
                f"({math.ceil(count / quota)} days). The quota is spread over the names, and "
                "other sources fill the rest."
            )
    hosted = [source for source in sources if (source.url.host or "").endswith(_WIKIMEDIA)]
    if hosted:
        size = len(names) * limit * _THUMBNAIL_BYTES * len(hosted) / len(sources)
        seconds["wikimedia media"] = size / (
            Budgets(4, {})["wikimedia media"].bytes_per_second or 1
        )
    slowest = max(seconds, key=seconds.__getitem__)
    estimate = f"Rate limits will make this crawl take about {_in_words(seconds[slowest])}"
    estimate += f" ({slowest})."
    if worst > seconds[slowest]:
        estimate += (
            f" It may take up to {_in_words(worst)}, since Wikimedia asks for a rest after each "
            "slow answer."
        )
    return [estimate, *remarks]


def _in_words(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
