"""Asking for kept pictures: how rounds are planned, and whole harvests in rounds."""

from collections import Counter

import pytest

from cluster.errors import InputError
from cluster.progress import Progress
from crawler.frontier.allocation import first_round, next_round
from crawler.frontier.rounds import Pace, Round, RoundEnd
from imglean import Name, Run
from tests.support.commands import imglean
from tests.support.pictures import KEEP_PAINTED, jpeg
from tests.support.sites import Answer

STREAMS = ["commons cat", "openverse cat"]


def judged(provider, verdicts, host="a.test", query="cat"):
    """Rows at the positions 1, 2 and so on. In `verdicts`, + is kept."""
    return [
        {"id": "x", "status": "kept" if verdict == "+" else "dropped", "order": number << 34}
        | {"source": f"http://{host}/{number}", "provider": provider, "query": query, "mode": None}
        for number, verdict in enumerate(verdicts, 1)
    ]


def following(rows, last=None, streams=STREAMS, missing=100, limit=1000):
    last = last or Round(len(rows), paces=dict.fromkeys(STREAMS, Pace()))
    end = RoundEnd(len(rows), max(row["order"] for row in rows) >> 34, streams)
    return next_round(last, end, rows, missing, limit)


def test_the_stream_that_paid_gets_most_of_the_next_round_and_equals_share_it():
    paces = following(judged("commons", "+++-++++") + judged("openverse", "--+-----")).paces
    assert paces["commons cat"] == Pace(7, 1) and paces["openverse cat"].stride > 20
    paces = following(judged("commons", "+-+-+-+-") + judged("openverse", "-+-+-+-+")).paces
    assert {pace.stride for pace in paces.values()} == {1}


def test_an_untried_query_is_judged_by_its_source():
    rows = judged("commons", "++++++++") + judged("openverse", "--------")
    paces = following(rows, streams=[*STREAMS, "commons kitten", "openverse kitten"]).paces
    assert paces["commons kitten"].stride < 2 and paces["openverse kitten"].stride > 20


def test_a_round_aims_at_what_is_missing_and_at_most_doubles_within_the_limit():
    rows = judged("commons", "+-" * 10) + judged("openverse", "+-" * 10)
    assert following(rows, missing=5).limit == 50
    assert following(rows).limit == 80 and following(rows, limit=45).limit == 45
    assert following(rows, limit=40) is None
    assert [first_round(want, 300).limit for want in (5, 40, 200, 5000)] == [5, 12, 25, 300]


def test_a_name_that_has_run_dry_stops_until_it_has_a_new_stream():
    rows = judged("commons", "+++++" + "-" * 30) + judged("openverse", "+++++" + "-" * 30)
    assert following(rows) is None
    assert following(rows, streams=[*STREAMS, "flickr cat"]).paces["flickr cat"].stride == 1


def test_a_poor_site_waits_until_all_others_are_used_up():
    rows = judged("openverse", "++-+++++") + judged("openverse", "-----", host="spam.test")
    second = following(rows)
    assert second.avoids(rows[-1]) and not second.avoids(rows[0])
    third = following(rows, last=second)  # The second has brought nothing.
    assert not third.avoids(rows[-1]) and following(rows, last=third) is None


class Interrupting(Progress):
    """Stops a harvest as its second round has some images."""

    is_in_second_round = False

    def note(self, message):
        self.is_in_second_round |= message.startswith("Kept")

    def update(self, stage, done, total):
        if self.is_in_second_round and stage == "downloading" and done > 14:
            raise KeyboardInterrupt


@pytest.fixture
def harvest(tmp_path, site, warm_engine, monkeypatch):
    """The query "good" finds 40 sound pictures, and "poor" 60 of which one in ten is not tiny."""
    for number in range(60):
        site.routes[f"/poor{number}.jpg"] = Answer(jpeg(number, 40 if number % 10 else 96))
    site.routes["/poor1.jpg"] = Answer(status=500)

    def results(seen):
        urls = site.images({"good": 40, "poor": 60}[seen.query["q"]], seen.query["q"])
        page = int(seen.query["page"])
        found = [{"url": url, "license": "by"} for url in urls[20 * page - 20 : 20 * page]]
        return {"page_count": len(urls) // 20, "results": found}

    site.routes["/search"] = results
    monkeypatch.setattr(warm_engine, "close", lambda: None)
    crawl = {"allow_network": "127.0.0.0/8", "sources": ["openverse"], "retries": 0}
    crawl["providers"] = {"openverse": {"url": f"{site.url}/search", "per_minute": 60_000}}

    def run(folder, want, progress=None, workers=None, **more):
        settings = KEEP_PAINTED | {"crawl": crawl | more}
        run = Run(tmp_path / folder, settings, workers=workers, progress=progress)
        if not workers:
            run._engine = lambda: warm_engine
        name = Name("thing", keywords=("poor", "good"))
        [status] = run.harvest([name], want=want, until="filter").names
        return status, [(row["source"], row["status"], row["query"]) for row in run.rows()]

    return run


@pytest.mark.slow
def test_rounds_spend_on_what_pays_and_ask_for_nothing_twice(harvest, site):
    status, rows = harvest("run", 30)
    assert 30 <= status.kept <= 34 and (status.shortfall, status.attention) == (0, [])
    assert Counter(query for *_, query in rows)["poor"] <= 10  # The fixed order takes 28.
    assert len(site.asked()) == len(rows) and len(site.asked("/poor1.jpg")) == 1
    site.seen.clear()
    assert harvest("run", 30) == (status, rows) and not site.seen


@pytest.mark.slow
def test_the_result_is_the_same_after_an_interruption_and_with_one_slow_worker(harvest, site):
    _, expected = harvest("whole", 30)
    site.image_delay = 0.1
    with pytest.raises(KeyboardInterrupt):
        harvest("resumed", 30, Interrupting())
    assert harvest("resumed", 30, workers=1)[1] == expected


@pytest.mark.slow
def test_status_says_why_a_name_is_short_and_a_higher_limit_goes_on(harvest, tmp_path):
    status, _ = harvest("run", 20, limit=20)
    assert (status.wanted, status.shortfall) == (20, 20 - status.kept) and status.shortfall
    said = imglean("status", tmp_path / "run").stdout
    assert f"{status.shortfall} short of the 20 wanted" in said and "Raise --limit" in said
    status, rows = harvest("run", 80)
    assert len(rows) == 100 and "other sources" in status.attention[0].advice
    assert harvest("run", None, limit=5)[0].wanted is None


@pytest.mark.parametrize(
    ("options", "said"),
    [({"want": 0}, "from 1 to"), ({"want": 11}, "caps"), ({"want": 5, "until": None}, "until")],
)
def test_a_wish_that_cannot_be_met_is_refused_before_a_run_is_made(tmp_path, options, said):
    with pytest.raises(InputError, match=said):
        Run(tmp_path / "run", {"crawl.limit": 10}).harvest(["chair"], **options)
    assert not (tmp_path / "run").exists()
