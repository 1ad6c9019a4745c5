import csv
import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image

import imglean as api
from imglean.exports.formats.tps import harmless
from imglean.shapes.scaling import Reference, Resolution, parse_scale
from processing.specimens.resolution import scanned_mm_per_pixel
from tests.support.commands import imglean
from tests.support.sheets import BLACK, BROWN, Sheet, area, ellipse, leaf, rectangle


def new_run(folder, **settings):
    return api.Run(folder / "run", {"models": "classic", **settings}, workers=1)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path.parent


def measured(run, folder, file="shapes.csv"):
    run.process()
    run.export(folder / "csv", "csv", update=True)
    with (folder / "csv" / file).open(encoding="utf-8-sig") as lines:
        return list(csv.DictReader(lines))


def elms(rows):
    return sorted((row for row in rows if row["name"] == "ULMUS"), key=lambda row: row["file_name"])


def column(rows, heading):
    return [float(row[heading]) for row in rows]


def terms_in(rows):
    return np.array([column(rows, key) for key in rows[0] if key[:3] in ("re_", "im_")]).T


def sheet_of_seeds(count):
    sheet = Sheet()
    sheet.ruler((320, 430), 560)
    for n in range(count):
        sheet.draw(ellipse((100 + n % 3 * 150, 80 + n // 3 * 150), 40 + 8 * n, 30, 0.2), BROWN)
    return sheet


@pytest.mark.slow
def test_each_object_becomes_a_numbered_specimen_in_millimetres(tmp_path):
    (sheet := sheet_of_seeds(6)).draw(rectangle((560, 200), 80, 80, 0.3), (200, 30, 40))
    write(tmp_path / "in/beans/a.jpg", sheet.photo(falloff=0.4))
    options = "--curated", "--each-object", "--scale", "square 20mm", "--workers", 1
    imglean("add", tmp_path / "in", "-o", tmp_path / "run", *options)
    rows = measured(run := new_run(tmp_path), tmp_path)
    assert [row["file_name"] for row in rows] == [f"a.jpg#{n}" for n in range(1, 7)]
    assert column(rows, "length_mm") == pytest.approx(np.arange(10, 22, 2), abs=0.3)
    drawn = (30 + 1 / 3) / 4  # The drawing fills every third of a pixel that its edge meets.
    assert column(rows, "width_mm") == pytest.approx([drawn] * 6, abs=0.3)
    across = np.add(column(rows, "x"), column(rows, "sheet_left"))
    assert across == pytest.approx([100, 250, 400] * 2, abs=0.6)
    run.export(tmp_path / "tps", "tps")
    scales = re.findall("^SCALE=(.*)", (tmp_path / "tps/outlines.tps").read_text(), re.MULTILINE)
    assert list(map(float, scales)) == pytest.approx([20 / (80 + 1 / 3)] * 6, rel=0.01)


def test_adding_a_sheet_again_counts_nothing_twice(tmp_path):
    run, path = new_run(tmp_path), tmp_path / "in/a#1.png"
    folder = write(path, sheet_of_seeds(5).photo(format="PNG"))
    run.add(folder, curated=True)
    run.add(folder, each_object=True)
    assert len(list(run.rows())) == 5
    remark = run.add(folder, each_object=True).remarks[0]
    assert "5 unchanged" in remark and "gone" not in remark
    write(path, sheet_of_seeds(3).photo(format="PNG"))
    run.add(folder, each_object=True)
    assert sorted(row["sheet_specimen"] for row in run.rows()) == [1, 2, 3]


def test_sheets_in_an_archive_are_cut_too(tmp_path):
    with zipfile.ZipFile(tmp_path / "sheets.zip", "w") as archive:
        archive.writestr("a.jpg", sheet_of_seeds(4).photo())
    (run := new_run(tmp_path)).add(tmp_path / "sheets.zip", each_object=True)
    assert sorted(row["sheet_specimen"] for row in run.rows()) == [1, 2, 3, 4]


def test_a_bare_sheet_and_a_broken_file_keep_their_rows(tmp_path):
    write(tmp_path / "in/bare.jpg", Sheet().photo())
    folder = write(tmp_path / "in/broken.jpg", b"no picture")
    remarks = (run := new_run(tmp_path)).add(folder, each_object=True, scale="disc 2cm").remarks
    assert "kept whole: bare.jpg" in remarks[0] and "no disc was found" in remarks[1]
    assert sorted(row["status"] for row in run.rows()) == ["failed", "kept"]


@pytest.mark.parametrize(
    ("reference", "scale"),
    [(ellipse((560, 200), 100, 100), "disc 25mm"), (rectangle((520, 340), 160, 8), "bar 4 cm")],
)
def test_a_reference_gives_the_scale_and_is_no_specimen(tmp_path, reference, scale):
    sheet = Sheet()
    sheet.draw(leaf((200, 200), 200))
    sheet.draw(reference, BLACK)
    (run := new_run(tmp_path)).add(
        write(tmp_path / "in/a.jpg", sheet.photo()), each_object=True, scale=scale
    )
    assert [row["mm_per_pixel"] for row in run.rows()] == pytest.approx([0.25], rel=0.01)


@pytest.mark.parametrize(
    "text",
    [
        "0.05mm/px",
        "0,05 mm / pixel",
        "50 \N{MICRO SIGN}m/px",
        "20px/mm",
        "200 pixels/cm",
        "508 DPI",
        "Cal px/mm",
    ],
)
def test_a_scale_is_read_in_any_unit(text):
    assert parse_scale(text).of({"extra": '{"cal": "20"}'}) == pytest.approx(0.05)


def test_other_sources_of_a_scale_are_read():
    assert parse_scale("resolution") == parse_scale("dpi") == Resolution()
    assert parse_scale("Square 2cm") == Reference("square", 20)


@pytest.mark.parametrize("text", ["0.05", 20, "0mm/px", "-1mm/px", "square", "20mm", "", "x px/mm"])
def test_an_unclear_scale_is_refused_before_a_run_is_made(tmp_path, text):
    with pytest.raises(api.InputError, match="--scale"):
        new_run(tmp_path).add(write(tmp_path / "in/a.jpg", b""), scale=text)
    assert not (tmp_path / "run/manifest.json").exists()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(
    ("dpi", "expected"),
    [((600, 600), 25.4 / 600), ((72, 72), None), ((300, 600), None), (None, None)],
)
def test_only_a_real_resolution_is_a_scale(format, dpi, expected):
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), format, **{"dpi": dpi} if dpi else {})
    assert scanned_mm_per_pixel(file.getvalue()) == (expected and pytest.approx(expected, rel=1e-3))


def test_a_row_s_own_scale_goes_before_the_option(tmp_path):
    for name in "abc":
        write(tmp_path / f"{name}.jpg", Sheet((40, 40)).photo(dpi=(254, 254)))
    (table := tmp_path / "list.csv").write_text(
        "path,pixels_per_mm,cal\na.jpg,4,1\nb.jpg,,5\nc.jpg,,\n"
    )
    run = new_run(tmp_path)
    assert "cell is empty: c.jpg" in run.add(table, scale="cal px/mm").remarks[1]
    assert [row.get("mm_per_pixel") for row in run.rows()] == [0.25, 0.2, None]
    run.add(table, scale="resolution")
    assert [row["mm_per_pixel"] for row in run.rows()] == pytest.approx([0.25, 0.1, 0.1])


@pytest.fixture(scope="module")
def leaves(tmp_path_factory):
    """Two groups of leaves beside a larger ruler, in any pose. The last of each is mirrored."""
    folder, random = tmp_path_factory.mktemp("leaves"), np.random.default_rng(0)
    for name, width in {"ULMUS": 0.3, "<b>GRAYSCALE": 0.36}.items():
        for n in range(5):
            (sheet := Sheet((480, 400))).ruler((240, 360), 440)
            turn, skew = random.uniform(0, 6.3), -0.3 if n == 4 else 0.3
            sheet.draw(leaf((240, 160), 200, turn, width + n / 1000, skew))
            write(folder / name / f"{n}{name[0]}.jpg", sheet.photo())
    return folder


@pytest.mark.slow
def test_exported_terms_are_aligned_to_the_mean_unless_sides_are_kept(leaves, tmp_path):
    (run := new_run(tmp_path)).add(leaves, curated=True)
    rows = elms(measured(run, tmp_path))
    truths = [area(leaf((0, 0), 200, 0, 0.3 + n / 1000, 0.3)) for n in range(5)]
    assert column(rows, "area") == pytest.approx(truths, rel=0.03)
    assert column(rows, "mirrored") == [0, 0, 0, 0, 1] and rows[0]["length_mm"] == ""
    page = (tmp_path / "run/report/index.html").read_text()
    assert "<b>Yes.</b>" in page and "100% of 10 specimens" in page and "<b>GRAY" not in page
    terms = terms_in(rows)
    assert np.linalg.norm(terms - terms[0], axis=1).max() < 0.02

    apart = measured(new_run(tmp_path, **{"specimens.keep_sides": True}), tmp_path)
    apart = elms(apart)
    assert column(apart, "mirrored") == [0] * 5
    gaps = np.linalg.norm(terms_in(apart) - terms_in(apart)[0], axis=1)
    assert gaps[4] > 2 * gaps[:4].max()
    elliptic = measured(run, tmp_path, "elliptic.csv")
    assert column(elliptic, "A1") == [1] * 10 and min(column(elliptic, "D1")) > 0

    run.export(tmp_path / "tps", "tps")
    lines = (tmp_path / "tps/outlines.tps").read_text().splitlines()
    for keyword, count in {"LM": 10, "ID": 10, "(?i)image": 10, "(?i)scale": 0}.items():
        assert sum(bool(re.search(keyword, line)) for line in lines) == count


def test_tps_text_loses_only_what_a_reader_would_take_for_a_keyword():
    assert harmless("Ulmus NO/slide 1.JPG") == "Ulmus NO/slide 1.JPG"
    assert harmless("ULMUS SLIDE\nGRAYSCALE lm=3 Images") == "ulmus slide graysca-le lm_3 Ima-ges"
