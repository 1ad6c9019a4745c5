# ruff: noqa: F401, F811 (Fixtures are imported.)
"""The static report, read as HTML and used in Chromium."""

import csv
import json
import shutil

import numpy as np
import pytest
from lxml import html
from PIL import Image
from playwright.sync_api import expect

from imglean import Run
from imglean.paths import safe_key
from imglean.report.shape_map import MAX_MARKS, shape_map
from processing.shapes.fourier import describe
from tests.support import silhouettes
from tests.support.browser import PHONE, beyond_the_edge, tabs
from tests.support.pictures import encoded, jpeg
from tests.support.review import browser

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("report")]
AWKWARD = ["W" * 200, "Pseudotsuga_menziesii_subsp._glauca_var._caesia", "עלה אדר", "ورقة القيقب"]
NAMES = ["Acer_Palmatum", *AWKWARD, *(f"group {number}" for number in range(10))]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Fifteen groups of specimens, and a name that lost its pictures."""
    folder, records = tmp_path_factory.mktemp("study"), []

    def add(name, data, **columns):
        (folder / (path := f"{len(records)}.png")).write_bytes(data)
        records.append({"path": path, "name": name} | columns)

    for number, name in enumerate(NAMES):
        for seed in range(2 if number else 6):
            add(name, encoded(silhouettes.mask(number, seed), "PNG"))
    white = np.dstack([np.full_like(mask := silhouettes.mask(0, 9), 255)] * 3 + [mask])
    add("white", encoded(white, "PNG"), caption="A white cut-out", creator="A. Maker")
    add(NAMES[0], encoded(np.full((90, 90), 200, np.uint8), "PNG"))
    add(NAMES[0], (folder / "0.png").read_bytes())
    for seed in range(3):
        add("zinnia", jpeg(seed, 200)[:900])
    with (folder / "list.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["path", "name", "caption", "creator"])
        writer.writeheader()
        writer.writerows(records)
    run = Run(folder / "leaves", {"models": "classic"}, workers=1)
    run.add(folder / "list.csv", curated=True)
    run.process()
    return folder / "leaves/report"


@pytest.fixture
def open_page(study, browser):
    with tabs(browser) as open_tab:
        yield lambda page="index.html", *device, **options: open_tab(
            (study / page).as_uri(), *device, **options
        )


def page_of(name):
    return f"names/{safe_key(name)}.html"


def test_the_front_page_leads_with_what_needs_attention_and_can_be_searched(study, open_page):
    page = open_page()
    shown = page.locator(".name:visible h2")
    [concern] = Run(study.parent).status().needing_attention[0].attention
    assert page.inner_text("h1") == "leaves" and shown.first.inner_text() == "zinnia"
    assert concern.problem in page.locator(".name").first.inner_text()
    for wanted, name in {"acer palmatum": NAMES[0], "broken": "zinnia"}.items():
        page.get_by_label("Find a name").fill(wanted)
        expect(shown).to_have_text([name])
    page.get_by_label("Find a name").fill("")
    page.get_by_label("Sort by").select_option("name")
    expect(shown.first).to_have_text(NAMES[0])
    page.get_by_role("link", name="1 duplicate").click()
    expect(page.locator(":target")).to_contain_text("exact copy")
    expect(page.locator(":target + .grid img.original")).to_have_count(1)


def test_a_point_on_the_map_leads_to_its_picture_and_groups_can_be_hidden(study, open_page):
    page = open_page("index.html", PHONE)
    marks, panel = page.locator(".map path[data-group]:visible"), page.locator(".specimen")
    expect(marks).to_have_count(35)
    page.get_by_role("button", name="group 3").tap()
    expect(page.locator(".map path[data-group]:not(.faint)")).to_have_count(2)
    page.get_by_role("button", name="Hide all").tap()
    page.get_by_label("Show white").check()
    expect(marks).to_have_count(1)
    page.get_by_label("shape map").tap()
    source = next(Run(study.parent).rows(names="white"))["source"]
    expect(panel.locator("div")).to_have_text(["white", source])
    assert panel.locator("img").evaluate("(image) => image.naturalWidth")
    page.get_by_role("button", name="Show all").tap()
    page.get_by_label("shape map").press("PageDown")
    expect(panel).not_to_contain_text(source)
    title = panel.locator("a").inner_text()
    page.keyboard.press("Enter")
    expect(page.locator("figure:target")).to_contain_text(title)


def test_awkward_names_fit_a_phone_in_the_dark(open_page):
    for address in ["index.html", *map(page_of, NAMES[:4])]:
        page = open_page(address, PHONE, color_scheme="dark")
        assert not beyond_the_edge(page), address
        assert page.evaluate("getComputedStyle(document.body).color") == "rgb(230, 233, 238)"


def test_a_page_credits_its_pictures_and_explains_a_missing_outline(study):
    def text(name):
        return html.fromstring((study / page_of(name)).read_text("utf-8")).text_content()

    assert "A white cut-out" in text("white") and "By A. Maker" in text("white")
    assert "6 of the 7 kept pictures" in text(NAMES[0]) and "No object was found" in text(NAMES[0])
    strip = np.asarray(Image.open(study / "names/white.webp").convert("L"))
    assert (strip > 240).mean() > 0.1 and (strip < 120).mean() > 0.1


def test_a_small_name_takes_a_few_kilobytes(study):
    assert sum(file.stat().st_size for file in (study / "names").glob("group 0.*")) < 6000


@pytest.mark.parametrize("count", [423, 4 * MAX_MARKS])
def test_the_map_keeps_an_outlier_and_every_group_on_one_scale(count):
    angles, random = np.linspace(0, 2 * np.pi, 200, endpoint=False), np.random.default_rng(0)

    def outline(stretch, lobes):
        radii = 1 + lobes * np.cos(3 * angles)
        return 50 * np.column_stack([stretch * radii * np.cos(angles), radii * np.sin(angles)])

    kinds = [describe(outline(1.5 + step / 20, 0.05)).terms for step in range(20)]
    terms = np.array([kinds[kind] for kind in random.integers(20, size=count)])
    terms[count - 2] = describe(outline(1.5, 0.3)).terms
    ids = [f"{number:020x}" for number in random.permutation(count)]
    drawn = shape_map(terms, ids, [*range(99), *[0] * (count - 99)], outline(2, 0.05))
    assert len(drawn.marks) == min(count, MAX_MARKS) and len(drawn.group_sizes) == 99
    assert count - 2 in [mark.specimen for mark in drawn.marks]
    if count < MAX_MARKS:
        spread = np.var([(mark.x, mark.y) for mark in drawn.marks], axis=0)
        assert spread[0] / spread[1] == pytest.approx(drawn.shares[0] / drawn.shares[1], rel=0.05)


def test_the_map_s_stored_pictures_are_reused_until_a_removal_or_a_repair(study, tmp_path):
    run = Run(shutil.copytree(study.parent, tmp_path / "run"), workers=1)
    stored, front = tmp_path / "run/parts/map-pictures.json", tmp_path / "run/report/index.html"
    gone, other, *_ = pictures = json.loads(stored.read_text())
    stored.write_text(json.dumps(pictures | {other: "data:reused"}))
    front.unlink()
    run.process()
    assert "data:reused" in front.read_text()

    run.remove(ids=[gone])
    assert not stored.exists() or gone not in stored.read_text()
    run.process()
    stored.write_text("{")
    front.unlink()
    run.verify(repair=True)
    run.process()
    assert json.loads(stored.read_text()).keys() == pictures.keys() - {gone}
