"""Harvests of creators and places."""

import pytest

from crawler.keywords.list_pages import listed_names, page_title
from imglean import InputError, Name, Run
from tests.support.commands import json_lines

pytestmark = pytest.mark.slow

LIST = """
<div id="toc" class="toc"><ul><li><a title="Contents">A</a></li></ul></div>
<h2>A</h2><ul>
<li><a href="/wiki/File:x"><img title="Flag"></a><a title="Henry Moore">Moore</a>, <a title="England">England</a></li>
<li><a title="David Smith (sculptor)">David Smith</a><sup class="reference"><a title="Source">1</a></sup></li>
<li><a class="new" title="Master of Flavigny (page does not exist)">Master</a></li>
<li><a title="List of women sculptors">More</a></li></ul>
<table><tr><th><a title="Name">Name</a></th></tr><tr><td><a title="1840">1840</a></td><td><a title="Auguste Rodin">Rodin</a></td></tr></table>
<div class="navbox"><ul><li><a title="Painting">Painting</a></li></ul></div>
<h2><span>See also</span></h2><ul><li><a title="Sculpture">Sculpture</a></li></ul>
"""


@pytest.fixture
def settings(site):
    def commons(seen):
        info = {"url": f"{site.url}/{len(seen.query['gsrsearch'])}.jpg"}
        info["extmetadata"] = {"ImageDescription": {"value": "<p>At dusk</p>"}}
        page = {
            "title": "File:Dusk.jpg",
            "imageinfo": [info],
            "coordinates": [{"lat": 1, "lon": 2}],
        }
        return {"batchcomplete": True, "query": {"pages": [page]}}

    def wikipedia(seen):
        if seen.query["action"] == "parse":
            is_known = seen.query["page"] == "List of sculptors"
            return {"parse": {"text": LIST}} if is_known else {"error": {"code": "missingtitle"}}
        page = {
            "title": "Eiffel Tower",
            "coordinates": [{"lat": 48.8582, "lon": 2.2945, "globe": "earth"}],
        }
        is_known = seen.query.get("titles") == "Eiffel Tower"
        return {"batchcomplete": True, "query": {"pages": [page] * is_known}}

    site.routes |= {"/commons": commons, "/wikipedia": wikipedia}
    urls = {
        name: {"url": f"{site.url}/{name}", "per_minute": 6000} for name in ("commons", "wikipedia")
    }
    crawl = {"sources": ["commons", "wikipedia"], "providers": urls, "allow_network": "127.0.0.0/8"}
    return {"crawl": crawl | {"contact": "me@example.org", "download_wordnet": False}}


def searches(site):
    return [seen.query["gsrsearch"] for seen in site.asked("/commons")]


def test_a_list_page_gives_its_items_and_not_its_furniture():
    assert listed_names(LIST) == [
        "Henry Moore",
        "David Smith",
        "Master of Flavigny",
        "Auguste Rodin",
    ]
    assert page_title("https://de.wikipedia.org/wiki/Liste_von_Bildhauern/%C3%84#x") == (
        "Liste von Bildhauern/Ä",
        "de",
    )


def test_a_creator_s_works_are_searched_and_credited_to_them(site, settings, tmp_path):
    run = Run(tmp_path, settings, workers=1)
    run.crawl(run.wikipedia_names("List of sculptors")[:1], kind="creator")
    assert sorted(searches(site)) == [
        "henry moore filetype:bitmap",
        "henry moore sculpture filetype:bitmap",
    ]
    assert {(row["creator"], row["title"], row["caption"]) for row in run.rows()} == {
        ("Henry Moore", "Dusk", "At dusk")
    }
    with pytest.raises(InputError, match="no page"):
        run.wikipedia_names("List of nothing")


def test_a_place_is_searched_near_its_position_or_else_by_name(site, settings, tmp_path):
    run = Run(tmp_path, settings, workers=1)
    run.crawl(["Eiffel Tower", "Atlantis", Name("Hut", position=(-1, -2.5))], kind="place")
    assert sorted(searches(site)) == [
        "atlantis filetype:bitmap",
        "eiffel tower filetype:bitmap nearcoord:1km,48.85820,2.29450",
        "hut filetype:bitmap nearcoord:1km,-1.00000,-2.50000",
    ]
    assert [
        seen.query["gsrsearch"] for seen in site.asked("/wikipedia") if "gsrsearch" in seen.query
    ] == ["atlantis"]
    assert {(row["lat"], row["lon"]) for row in run.rows()} == {(1, 2)}


def test_the_command_line_takes_a_list_page_and_positions_from_a_names_file(settings, tmp_path):
    (config := tmp_path / "config.yaml").write_text(str(settings))
    dry_run = "crawl", "--dry-run", "--json", "--config", config
    lines = json_lines(*dry_run, "--kind", "creator", "--wikipedia-list", "List of sculptors")
    assert lines[3]["queries"] == ["Auguste Rodin sculpture", "Auguste Rodin"]
    (names := tmp_path / "names.csv").write_text(
        "Name;Latitude;Longitude\nHut;0;2,5\nEiffel Tower;;"
    )
    lines = json_lines(*dry_run, "--kind", "place", "--names", names)
    assert [line["position"] for line in lines] == [[0, 2.5], [48.8582, 2.2945]]
