# ruff: noqa: F401, F811 (Fixtures are imported.)
"""No label lands on the wrong picture or is lost, in Chromium, on disk and on S3."""

import re
import threading

import pytest
from playwright.sync_api import expect

from cluster.errors import StoreError
from cluster.run.lease import hold_lease
from cluster.store import open_store
from imglean import Run
from imglean.review import labelling
from tests.cluster.conftest import minio, minio_server
from tests.support.pictures import write_pools
from tests.support.review import (
    browser,
    card,
    held,
    labels,
    location,
    open_view,
    prepared,
    press,
    run,
    saved,
    server,
    titles,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("review"),
    pytest.mark.parametrize("location", ["folder", "s3"], indirect=True),
]


def test_keys_pressed_during_a_ranking_hit_the_pictures_on_screen(run, open_view, monkeypatch):
    may_finish, process = threading.Event(), Run.process

    def slow_process(self, **options):
        self._progress.update("judging names", 1, 3)
        may_finish.wait(30)
        return process(self, **options)

    monkeypatch.setattr(Run, "process", slow_process)
    page = open_view("uncertain")
    first, second, third = titles(page, 3)
    press(page, "r", "a", "x", "x")
    expect(page.locator("#banner-job")).to_contain_text("judging names, 1 of 3")
    saved(page)
    assert labels(run) == {first: "accepted", second: "rejected", third: "rejected"}
    at_cursor = titles(page, 4)[-1]
    may_finish.set()
    expect(page.locator("#banner-job")).to_contain_text("Ranked again")
    expect(page.locator("#position")).to_contain_text("of 17")  # It has refreshed,
    expect(page.locator("#detail h3")).to_have_text(at_cursor)  # around the same picture.


def test_confirming_a_dropped_copy_leaves_its_original_alone(run, open_view):
    page = open_view("reason duplicate")
    expect(page.locator("#detail .twin")).to_contain_text("Its original is kept: a0.jpg")
    press(page, "x")
    expect(page.locator("#notice")).to_contain_text("left alone")
    page.get_by_role("link", name=re.compile("^Dropped")).click()
    expect(page.locator("#position")).not_to_have_text("1 of 1")
    press(page, "Control+a", "x")
    saved(page)
    assert labels(run) and "a0.jpg" not in labels(run)


def test_undo_restores_another_tabs_label_and_tabs_follow_each_other(run, open_view):
    first, second = open_view(), open_view()
    [title] = titles(first, 1)
    press(first, "x")
    saved(first)
    press(second, "a")
    expect(card(first, 0)).to_have_class(re.compile("accepted"))
    press(second, "u")
    saved(second, "Undone.")
    assert labels(run) == {title: "rejected"}
    for page in (first, second):
        expect(card(page, 0)).to_have_class(re.compile("rejected"))
    press(second, "a")
    saved(second)
    press(first, "u")  # It must not erase the newer label.
    saved(first, "changed elsewhere")
    assert labels(run) == {title: "accepted"}


def test_a_failed_save_stays_in_sight_until_it_is_mended(run, open_view, monkeypatch):
    def refuse(*_):
        raise StoreError("The disk is full.")

    page = open_view()
    first, second, third = titles(page, 3)
    with monkeypatch.context() as broken:
        broken.setattr(labelling, "append_labels", refuse)
        press(page, "x")
        expect(page.get_by_role("alert")).to_contain_text("The disk is full.")
        press(page, "a", "x")
        expect(page.get_by_role("alert")).to_contain_text("3 changes could not be saved")
        expect(page.locator("figure.unsaved")).to_have_count(3)
        assert "Saved" not in page.inner_text("#notice") and not labels(run)
    expect(page.locator("#banner-unsaved")).to_have_count(0)
    assert labels(run) == {first: "rejected", second: "accepted", third: "rejected"}


def test_a_double_click_or_a_held_key_labels_one_picture(run, open_view):
    page = open_view()
    first, second = titles(page, 2)
    page.get_by_role("button", name="Reject", exact=True).dblclick()
    for _ in range(3):
        page.keyboard.down("a")
    saved(page, "Accepted")
    assert labels(run) == {first: "rejected", second: "accepted"}


def test_rejecting_a_cluster_spares_earlier_accepts(run, open_view):
    size = next(row["size"] for row in run.rows("prototypes") if row["name"] == "chair")
    page = open_view("cluster 0")
    expect(page.locator("#grid figure svg path")).to_have_count(size)
    [first] = titles(page, 1)
    press(page, "a", "Shift+X")
    saved(page, f"Rejected {size - 1}, and left 1 earlier label alone")
    expect(page.locator("figure.rejected")).to_have_count(size - 1)
    assert labels(run)[first] == "accepted" and len(labels(run)) == size
    press(page, "u")
    saved(page, "Undone.")
    expect(page.locator("figure.rejected")).to_have_count(0)
    assert labels(run) == {first: "accepted"}


def test_the_page_follows_a_command_that_runs_beside_it(location, open_view, tmp_path):
    page, beside = open_view(), Run(location, {"rank.min_score": 0}, workers=1)
    with hold_lease(open_store(location)):
        expect(page.locator("#banner-writer")).to_contain_text("writing this run")
    beside.add(write_pools(tmp_path / "more", ["chair"], right=2, wrong=0, first=500))
    expect(page.locator("#banner-unprocessed")).to_be_visible()
    assert beside.process().names[0].kept == 22
    expect(page.locator("#position")).to_contain_text("of 22")
    expect(page.get_by_role("link", name="Kept")).to_have_text("Kept 22")
    expect(page.get_by_role("link", name="chair")).to_contain_text("22 / 23")
    expect(page.locator("#banners > *")).to_have_count(0)


def test_a_slow_answer_does_not_replace_a_later_one_nor_take_a_key(run, open_view):
    page = open_view()
    release = held(page, "like")
    press(page, "l", "x")
    expect(page.locator("#notice")).to_contain_text("nothing was done")
    page.get_by_role("link", name="key").click()
    expect(page.locator("h1")).to_have_text("key")
    release()
    page.wait_for_timeout(300)
    assert page.inner_text("h1") == "key" and not labels(run)
