# ruff: noqa: F401, F811 (Fixtures are imported.)
"""What the review page offers, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from cluster.run.rows import row_log
from cluster.store import open_store
from cluster.store.tables import read_table, write_table
from imglean import Run
from imglean.dataset.columns import updated
from imglean.dataset.corrections import read_corrections
from imglean.dataset.meanings import Meaning, read_meanings, record_meanings
from imglean.dataset.summaries import ResultIndex
from tests.support.browser import PHONE, TABLET, beyond_the_edge, tabs
from tests.support.collection import painting, photo_of
from tests.support.pictures import KEEP_PAINTED, encoded
from tests.support.review import (
    EVIL,
    LONG_NAME,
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

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("review")]


def selected(page):
    cells = page.locator("#grid [aria-selected=true]").all()
    return sorted(int(cell.get_attribute("data-place")) for cell in cells)


def drag(page, start, end):
    start.hover()
    page.mouse.down()
    end.hover()
    end.hover(position={"x": 20, "y": 12})
    page.mouse.up()


def drop(page, data):
    script = """(bytes) => { const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.jpg"));
        dispatchEvent(new DragEvent("drop", { dataTransfer })); }"""
    page.evaluate(script, data if isinstance(data, int) else list(data))


def test_the_most_uncertain_come_first_and_verdicts_are_in_plain_words(run, open_view):
    rows = [row for row in run.rows(names="chair") if row["reason"] != "duplicate"]
    doubts = {row["file_name"]: abs(row["score"] - 0.5) for row in rows}
    page = open_view("uncertain")
    assert [doubts[title] for title in titles(page, 5)] == sorted(doubts.values())[:5]
    detail = page.inner_text("#detail")
    assert "% likely to show this name" in detail and not re.search(r"-?\d\.\d\d|blob", detail)


def test_every_way_of_selecting_and_an_action_on_the_selection(run, open_view):
    page = open_view()
    card(page, 1).click()
    card(page, 3).click(modifiers=["Shift"])
    card(page, 6).click(modifiers=["Control"])
    card(page, 2).click(modifiers=["Control"])
    assert selected(page) == [1, 3, 6]
    press(page, "x")
    saved(page, "Rejected 3.")
    shown = titles(page, 7)
    assert labels(run).keys() == {shown[1], shown[3], shown[6]}
    drag(page, card(page, 0), card(page, 6))
    assert selected(page) == [0, 1, 5, 6]
    press(page, "Escape", "Control+a")
    count = len(selected(page))
    press(page, "c", "Home", "ArrowRight", "a", "b")
    saved(page, f"Rejected {count - 3}.")
    assert shown[0] not in labels(run) and shown[2] not in labels(run)


def test_pictures_move_by_key_by_dragging_and_to_the_suggested_name(run, location, open_view):
    def moved():
        rows = run.rows(status="kept")
        return {
            row["file_name"]: row["name"]
            for row in rows
            if "/chair/" in row["source"] and row["name"] != "chair"
        }

    store = open_store(location)
    chair = (index := ResultIndex.read(store)).names[0]
    table = updated(read_table(store, chair.latest_parts[0]), suggested_name="stool")
    write_table(store, key := "parts/cut/suggested.parquet", table)
    chair.parts["cut"] = key
    index.write(store)
    page = open_view()
    first, second, third = titles(page, 3)
    press(page, "s", "m")
    page.keyboard.type("ke\n")
    drag(page, card(page, 2), page.get_by_role("link", name="key"))
    expect(page.locator("figure.moved")).to_have_count(3)
    saved(page)
    assert moved() == {first: "stool", second: "key", third: "key"}
    press(page, "u")
    saved(page, "Undone.")
    page.locator("#names [data-name=stool]").click()
    page.get_by_role("link", name="Kept 1", exact=True).click()
    expect(page.locator("#detail")).to_contain_text("You moved it here from chair")
    press(page, "c")
    saved(page, "Cleared 1.")
    assert moved() == {second: "key"}


def test_the_large_view_zooms_moves_and_labels_and_tiles_can_grow(run, open_view):
    page = open_view()
    second = titles(page, 2)[1]
    card(page, 0).dblclick()
    width = page.locator("#picture").bounding_box()["width"]
    press(page, "+")
    assert page.locator("#picture").bounding_box()["width"] == pytest.approx(1.5 * width, abs=2)
    press(page, "ArrowRight")
    expect(page.locator("#picture img")).to_have_attribute("alt", second)
    press(page, "x")
    saved(page)
    assert width > 600 and labels(run) == {second: "rejected"}
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    expect(page.locator("#grid")).to_be_focused()
    press(page, *"+++++")
    assert card(page, 2).bounding_box()["width"] > 400


def test_back_and_forward_restore_the_view_its_filters_and_the_cursor(open_view):
    page = open_view()
    press(page, "ArrowRight", "ArrowRight")
    page.get_by_role("link", name="All names").click()
    expect(page.locator("h1")).to_have_text("All names")
    expect(page.locator("#grid")).to_be_focused()
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Shorter side").select_option("0-256")
    expect(page.locator("#position")).to_have_text("1 of 40")
    page.get_by_label("Shorter side").select_option("")
    expect(page.locator("#position")).to_have_text("1 of 41")
    page.locator("#filters [name=licence]").select_option(index=2)
    expect(page.locator("#position")).to_have_text("1 of 1")
    page.evaluate("history.go(-4)")
    expect(page.locator("#position")).to_contain_text("3 of")
    assert page.inner_text("h1") == "chair"
    page.go_forward()
    expect(page.locator("h1")).to_have_text("All names")


def test_an_unprocessed_run_says_so_and_counts_as_its_export_does(prepared, browser, tmp_path):
    run = Run(tmp_path / "run", KEEP_PAINTED, workers=1)
    run.add(prepared / "photos")
    with run.serve() as server, tabs(browser) as open_tab:
        page = open_tab(server.url)
        expect(page.locator("#banner-unprocessed")).to_contain_text("not processed yet")
        expect(page.get_by_role("link", name="Kept")).to_have_text("Kept 20")
        expect(page.get_by_role("link", name="All names")).to_contain_text("40 / 41")
        press(page, "e")
        page.get_by_role("textbox", name="Folder").fill("../elsewhere")
        press(page, "Enter")
        expect(page.locator("#export .error")).to_contain_text("letters, digits")
        page.get_by_role("textbox", name="Folder").fill("first")
        press(page, "Enter")
        expect(page.locator("#banner-job")).to_contain_text("Exported 40 pictures")
        assert len([*(tmp_path / "run-exports/first").glob("*/*.jpg")]) == 40
        Run(tmp_path / "run", workers=1).process(until="rank")
        expect(page.locator("#banners > :not(#banner-job)")).to_have_count(0)
        expect(page.locator("#detail")).to_contain_text("likely to show")
        page.wait_for_timeout(700)  # Keys are ignored just after the order changes.
        press(page, "l")  # Search sees the new results without a restart.
        expect(page.locator("#grid h2").first).to_contain_text("Similar pictures")


def test_a_photo_is_identified_and_its_like_are_cards_that_take_labels(run, prepared, open_view):
    run.index()
    page = open_view()
    drop(page, encoded(photo_of(painting(1))))
    expect(page.locator("#query")).to_contain_text(f"Identified as {EVIL}")
    release = held(page, "photo")
    drop(page, (prepared / "photos/chair/a3.jpg").read_bytes())
    drop(page, (prepared / "photos/key/a3.jpg").read_bytes())
    expect(card(page, 0)).to_contain_text("key a3.jpg")
    release()
    press(page, "x")
    saved(page)
    assert [(row["name"], row["file_name"]) for row in run.rows() if row["label"]] == [
        ("key", "a3.jpg")
    ]
    drop(page, b"no picture")
    expect(page.locator("#notice")).to_contain_text("not in an image format")
    drop(page, 65 << 20)
    expect(page.locator("#notice")).to_contain_text("Use one of at most 64 MB")


def test_text_search_spans_the_run_and_the_latest_search_stands(open_view):
    page = open_view()
    release = held(page, "search")
    for text in ("a1", "B14"):
        press(page, "/")
        page.keyboard.type(f"{text}\n")
    expect(page.locator("h1")).to_have_text("“B14”")
    release()
    page.wait_for_timeout(200)
    expect(page.locator("#grid figcaption div:first-child")).to_have_text(
        ["chair b14.jpg", "key b14.jpg"]
    )


def test_a_group_of_alike_pictures_goes_in_one_stroke(run, open_view):
    page = open_view("alike")
    expect(page.locator("#grid h2").first).to_contain_text("Group 1")
    page.get_by_role("button", name="Select").first.click()
    size = len(selected(page))
    press(page, "x")
    saved(page, f"Rejected {size}.")
    wrong = [title for title in labels(run) if title.startswith("b")]
    assert len(labels(run)) == size and len(wrong) > size / 2  # The doubtful group comes first.


def test_a_leak_and_a_conflict_are_side_by_side_and_a_split_filters(prepared, browser, tmp_path):
    def file(path, source):
        (target := tmp_path / "set" / path).parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes((prepared / "photos" / source).read_bytes())

    for name in ("chair", "key"):
        for number in range(5):
            file(f"train/{name}/{name}{number}.jpg", f"{name}/a{number}.jpg")
    file("test/key/leaked.jpg", "key/a0.jpg")
    file("train/key/misfiled.jpg", "chair/a1.jpg")
    run = Run(tmp_path / "run", KEEP_PAINTED, workers=1)
    run.add(tmp_path / "set")
    run.process(until="rank")
    with run.serve() as server, tabs(browser) as open_tab:
        page = open_tab(f"{server.url}#view=kept")
        page.get_by_role("link", name="Leaks").click()
        expect(page.locator("#grid h2")).to_contain_text("In “test” and “train”")
        assert titles(page, 2) == ["leaked.jpg", "key0.jpg"]
        page.get_by_role("link", name="Conflicts").click()
        expect(page.locator("#grid h2")).to_contain_text("under “chair” and “key”")
        assert card(page, 0).bounding_box()["y"] == card(page, 1).bounding_box()["y"]
        press(page, "ArrowRight", "x")
        saved(page)
        assert labels(run) == {"misfiled.jpg": "rejected"}
        page.get_by_role("link", name="Kept").click()
        page.get_by_role("button", name="Filters").click()
        page.locator("#filters [name=split]").select_option("test")
        expect(page.locator("#position")).to_have_text("1 of 1")


def test_a_name_is_described_and_keeps_its_sense(location, open_view):
    record_meanings(store := open_store(location), {"chair": Meaning("old", sense="chair.n.01")})
    page = open_view()
    press(page, "d")
    expect(page.get_by_label("Description")).to_have_value("old")
    page.get_by_label("Description").fill("a seat with a back")
    page.get_by_label("Does not count").fill("a sofa; a bench;")
    page.get_by_role("button", name="Save and rank again").click()
    expect(page.locator("#banner-job")).to_contain_text("Ranked again")
    expected = Meaning("a seat with a back", ["a sofa", "a bench"], sense="chair.n.01")
    assert read_meanings(store) == {"chair": expected}


def test_a_ranking_shows_the_pictures_that_it_changed(location, browser):
    with (
        Run(location, {"rank.min_score": 1}, workers=1).serve() as server,
        tabs(browser) as open_tab,
    ):
        kept = {row["source"] for row in Run(location).rows(status="kept")}
        page = open_tab(server.url)
        page.get_by_role("button", name="Rank again").click()
        page.get_by_role("button", name="Show what changed").click()
        lost = kept - {row["source"] for row in Run(location).rows(status="kept")}
        expect(page.locator("#grid h2")).to_contain_text(f"Newly dropped{len(lost)}")
        press(page, "g")
        expect(page.locator("#position")).to_have_text(f"{len(lost)} selected")


def test_a_click_corrects_an_outline_and_can_be_undone(location, open_view):
    page, store = open_view("cluster 0"), open_store(location)
    press(page, "k")
    outline = page.locator("#picture path")
    before = outline.get_attribute("d")
    page.locator("#picture").click(position={"x": 30, "y": 30})
    expect(outline).not_to_have_attribute("d", before)
    [correction] = read_corrections(store)["chair"].values()
    [(x, y, is_inside)] = correction.clicks
    assert is_inside and x == pytest.approx(y, abs=0.01) and 0.02 < x < 0.08
    press(page, "u")
    expect(outline).to_have_attribute("d", before)
    assert not read_corrections(store)


@pytest.mark.parametrize("device", [TABLET, PHONE], ids=["tablet", "phone"])
def test_it_fits_a_small_dark_screen_and_works_by_touch(run, open_view, device):
    page = open_view(device=device, color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 29)"
    card(page, 1).locator(".tick").tap()
    card(page, 2).tap()
    page.get_by_role("button", name="Accept", exact=True).tap()
    saved(page, "Accepted 2.")
    assert len(labels(run)) == 2 and not beyond_the_edge(page)
    assert not beyond_the_edge(open_view(name=LONG_NAME, device=device))


def test_text_from_the_web_stays_text(open_view):
    page = open_view(name=LONG_NAME)
    expect(page.locator("#detail h3")).to_have_text(EVIL)
    expect(page.locator("h1")).to_have_text(LONG_NAME)
    assert page.title() != "1" and not page.locator("a[href^=javascript], img[src=x]").count()


def test_only_a_screenful_of_a_hundred_thousand_rows_is_in_the_page(run, location, open_view):
    log = row_log(open_store(location))
    stored = next(iter(log.tables())).to_pylist()[0] | {"name": "many"}
    ids = [stored["id"], *(f"{number:064}" for number in range(1, 100_000))]
    rows = [
        {"id": image, "source": f"{n:06}", "file_name": f"{n}.jpg"} for n, image in enumerate(ids)
    ]
    log.append([stored | row for row in rows])
    page = open_view(name="many")
    press(page, "End")
    expect(page.locator("figure.current")).to_contain_text("99999.jpg")
    assert page.locator("#grid figure").count() < 60
    page.locator("#grid").evaluate("(grid) => grid.scrollTop = 0")
    press(page, "x")
    expect(page.locator("#notice")).to_contain_text("out of sight")
    press(page, *["PageUp"] * 20, "Shift+End", "x")
    saved(page, "Rejected 301.")
    assert run.status().names[2].dropped == {"rejected": 301}
