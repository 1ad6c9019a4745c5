"""What `status` says needs attention, in a terminal and in a notebook."""

import pytest
from lxml import html

from cluster.store import open_store
from imglean import Run
from imglean.cli.terminal import print_status
from imglean.dataset.attention import find_concerns
from imglean.dataset.status import status_from
from imglean.dataset.summaries import NameSummary
from tests.support.pictures import jpeg

RANKED = {"filter": "a", "rank": "b"}


def summary(name="cat", kept=0, dropped=None, failed=None, **others):
    downloaded = kept + sum((dropped or {}).values())
    found = downloaded + sum((failed or {}).values())
    others = {"parts": RANKED} | others
    return NameSummary(name, found, downloaded, kept, dropped or {}, failed or {}, **others)


@pytest.mark.parametrize(
    ("counts", "limit", "causes", "said"),
    [
        (summary(), 30, ["nothing_found"], "spelling"),
        (summary(failed={"http_error": 30}), 0, ["failed"], "30 of 30 pictures, all failed"),
        (summary(failed={"http_error": 30}), 30, ["failed", "shortfall"], "refused"),
        (summary(kept=3, dropped={"drawing": 27}), 30, ["dropped"], "--keep-drawings"),
        (summary(kept=4, dropped={"blank": 4}, failed={"dns": 3}), 0, ["dropped"], "7 of 11"),
        (summary(kept=57), 100, ["shortfall"], "43 short"),
        (summary(kept=40, suggested={"dog": 9, "sofa": 20}), 0, ["confused"], "9 of 40"),
        (summary(kept=40, suggested={"dog": 3}), 0, [], ""),
        (summary(kept=30, failed={"not_found": 90}), 30, [], ""),
        (summary(kept=3, dropped={"rejected": 27}), 0, [], ""),
    ],
)
def test_each_kind_of_trouble_has_its_own_cause_and_advice(counts, limit, causes, said):
    concerns = find_concerns(counts, limit, {"cat", "dog"})
    assert [concern.cause for concern in concerns] == causes
    assert said in " ".join(f"{concern.problem} {concern.advice}" for concern in concerns)


def test_a_run_without_outlines_is_processed_and_one_without_ranks_is_not(tmp_path):
    store = open_store(tmp_path)
    assert not status_from(store, {"cat": summary(kept=5)}).remarks
    [remark] = status_from(store, {"cat": summary(kept=5, parts={"filter": "a"})}).remarks
    assert "Not fully processed" in remark


def test_many_names_print_as_totals_and_those_that_need_attention(tmp_path, capsys):
    summaries = [summary(f"fine {number}", 10) for number in range(137)]
    summaries += [
        summary("cat", 10, suggested={"sketch": 4}),
        summary("sketch", 1, {"drawing": 9}),
    ]
    status = status_from(open_store(tmp_path), {counts.name: counts for counts in summaries})
    print_status(status, as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[:6]] == ["name", "sketch", "!", "cat", "!", "all"]
    assert "look like “sketch”" in lines[4] and lines[5].split()[1:5] == [
        "139",
        "names",
        "1,390",
        "1,381",
    ]
    assert len(lines) == 9 and len(status.names) == 139


def test_a_run_shows_its_pictures_in_a_notebook_and_names_stay_text(tmp_path):
    run = Run(tmp_path / "run")
    assert "is not an imglean run" in run._repr_html_()
    (folder := tmp_path / "photos/<i>cup").mkdir(parents=True)
    for number in range(8):
        (folder / f"{number}.jpg").write_bytes(jpeg(number))
    status = run.add(tmp_path / "photos")
    page = html.fromstring(run._repr_html_())
    assert run._repr_html_() == status._repr_html_() and "<i>cup" in page.text_content()
    sources = page.xpath("//img/@src")
    assert len(set(sources)) == 6 and all(len(source) > 500 for source in sources)
