import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from processing.filtering.junk import junk_shape
from processing.images import decoding, streaming, tiff
from processing.images.decoding import decode
from processing.images.headers import read_header
from processing.images.intake import admit, is_jpeg_within
from processing.images.stripping import png_chunk
from processing.reasons import Refusal
from tests.support.pictures import encoded, jpeg

CORNERS = np.kron(
    [[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [0, 0, 0]]], np.ones((32, 48, 1))
).astype("u1")


def png_claiming(width, height, rows=b""):
    """A 1-bit PNG. Without `rows` it is only a header."""
    header = png_chunk(b"IHDR", struct.pack(">IIB4x", width, height, 1))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + png_chunk(b"IDAT", zlib.compress(rows))
        + png_chunk(b"IEND", b"")
    )


def raw_tiff(pixels, width, height, bits, bands=1, **more):
    """An uncompressed TIFF. `more` gives further tags, as in t274=6."""
    tags = {
        256: width,
        257: height,
        259: 1,
        262: 1 + (bands > 2),
        273: 8,
        277: bands,
        279: len(pixels),
    }
    tags |= {int(tag[1:]): value for tag, value in more.items()}
    fields = {tag: tiff.integer_field("<", tiff.LONG, [value]) for tag, value in tags.items()}
    return tiff.write_tiff(
        "<", fields | {258: tiff.integer_field("<", tiff.SHORT, [bits] * bands)}, pixels
    )


def written_by_opencv(samples, extension):
    return cv2.imencode(
        extension,
        samples[..., ::-1] if samples.ndim == 3 else samples,
        [259, 1] * (extension == ".tif"),
    )[1].tobytes()


def close(first, second):
    return first.shape == second.shape and np.abs(first.astype(int) - second).mean() < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(kind, orientation):
    image = Image.fromarray(CORNERS)
    exif = image.getexif()
    exif[0x0112] = orientation
    data = encoded(image.copy(), kind, exif=exif.tobytes())
    upright = np.asarray(ImageOps.exif_transpose(image))
    header = read_header(data)
    assert close(decode(data).rgb, upright) and (header.height, header.width) == upright.shape[:2]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "GIF"), ("P", "PNG"), ("RGB", "BMP")],
)
def test_colour_modes(mode, kind):
    assert close(decode(encoded(Image.fromarray(CORNERS).convert(mode), kind)).rgb, CORNERS)


def test_sixteen_bits_are_scaled_not_clipped():
    assert (decode(encoded(np.full((8, 8), 32896, np.uint16), "PNG")).rgb == 128).all()


def test_an_embedded_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # Swapping the tags makes the red channel mean blue.
    swapped = profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    assert close(decode(encoded(CORNERS, "PNG", icc_profile=swapped)).rgb, CORNERS[..., ::-1])
    assert close(decode(encoded(CORNERS, "PNG", icc_profile=b"junk")).rgb, CORNERS)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF"])
def test_transparency_becomes_white_and_a_mask(kind):
    rgba = np.zeros((40, 40, 4), np.uint8)
    rgba[10:30, 10:30] = 200, 0, 0, 255
    picture = decode(encoded(rgba, kind), 20)
    assert picture.rgb[0, 0].tolist() == [255] * 3 and (
        picture.alpha[0, 0],
        picture.alpha[10, 10],
    ) == (0, 255)


@pytest.mark.parametrize("side", [50, 100, 256, 333])
def test_a_reduced_decode_matches_a_full_one(side):
    data = jpeg(side=801)
    small = decode(data, side)
    assert close(small.rgb, np.asarray(Image.fromarray(decode(data).rgb).resize((side, side))))
    assert (small.width, small.height) == (801, 801)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (jpeg(side=400)[:4000], "broken"),
        (jpeg(side=400)[:4000] + b"\xff\xd9", "broken"),
        (jpeg()[:30], "broken"),
        (encoded(CORNERS, "PNG")[:-40], "broken"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not_image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not_image"),
        (png_claiming(40_000, 40_000), "too_many_pixels"),
        (encoded(CORNERS, "TIFF")[:-4000], "broken"),
    ],
    ids=["cut", "cut and closed", "header", "png", "svg", "eps", "bomb", "tiff"],
)
def test_unusable_bytes(data, reason):
    with pytest.raises(Refusal) as refused:
        decode(data, 64)
    assert refused.value.reason == reason


def test_harmless_oddities_are_accepted():
    assert close(decode(jpeg()[:-2] + bytes(20) + b"\xff\xd9 trailer").rgb, decode(jpeg()).rgb)


@pytest.mark.filterwarnings("ignore")
@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP"]),
    st.dictionaries(st.integers(0, 160), st.integers(0, 255), max_size=4),
)
def test_damage_gives_a_picture_or_a_refusal(kind, damage):
    data = bytearray(encoded(CORNERS, kind))
    for place, value in damage.items():
        data[place % len(data)] = value
    try:
        assert decode(bytes(data), 32, 10**6).rgb.shape[2] == 3
    except Refusal as refusal:
        assert refusal.reason in ("broken", "not_image", "too_many_pixels")


@pytest.mark.parametrize("extension", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("is_grey", [False, True])
def test_sixteen_bit_files_are_read_at_the_depth_that_they_fill(extension, bits, is_grey):
    shown = CORNERS[..., :1].repeat(3, axis=2) if is_grey else CORNERS
    samples = (shown / 255 * (2**bits - 1)).astype(np.uint16)
    data = written_by_opencv(samples[..., 0] if is_grey else samples, extension)
    picture = decode(data)
    assert np.abs(picture.rgb.astype(int) - shown).max() <= 1 and picture.is_full_range_colour == (
        not is_grey and bits == 16
    )
    assert close(decode(data, 24).rgb, shown[::4, ::4])


def test_a_dark_picture_that_was_widened_to_sixteen_bits_stays_dark():
    dark = CORNERS // 20
    assert (decode(written_by_opencv(dark.astype(np.uint16) * 257, ".png")).rgb == dark).all()


@pytest.mark.parametrize(
    ("bits", "bands", "orientation"), [(10, 3, 1), (12, 1, 6), (12, 3, 7), (14, 3, 8)]
)
def test_packed_samples(bits, bands, orientation):
    samples = (CORNERS[..., :bands] / 255 * (2**bits - 1)).astype(">u2")
    packed = np.packbits(np.unpackbits(samples[..., None].view("u1"), axis=-1)[..., -bits:])
    plain = raw_tiff(CORNERS[..., :bands].tobytes(), 96, 64, 8, bands, t274=orientation)
    assert close(
        decode(raw_tiff(packed.tobytes(), 96, 64, bits, bands, t274=orientation)).rgb,
        decode(plain).rgb,
    )


@pytest.mark.parametrize("dtype", ["<f2", "<f4", "<f8"])
@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(("black", "white"), [(0, 1), (0, 255), (0, 4095), (0, 0.01), (-1, 1)])
def test_float_tiffs_of_any_range_with_missing_and_hot_pixels(dtype, bands, black, white):
    samples = (black + CORNERS[..., :bands] / 255 * (white - black)).astype(dtype)
    samples[1, 1], samples[2, 2], samples[3, 3] = np.nan, np.inf, 60_000
    data = raw_tiff(samples.tobytes(), 96, 64, 8 * samples.itemsize, bands, t339=3)
    assert close(decode(data).rgb, np.broadcast_to(CORNERS[..., :bands], CORNERS.shape))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_tiffs_read_as_pillow_reads_them(mode, compression):
    image = Image.fromarray(CORNERS).convert(mode)
    assert (
        decode(encoded(image, "TIFF", compression=compression)).rgb
        == np.asarray(image.convert("RGB"))
    ).all()


def test_a_multi_page_tiff_says_so_and_a_thumbnail_is_no_page():
    pages = [Image.fromarray(CORNERS), Image.new("RGB", (9, 9)), Image.new("L", (50, 50))]
    data = encoded(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    assert admit(data, 10**6).detail == "only the first of 3 pages is read"
    pages[0].encoderinfo = {"tiffinfo": {254: 0}}
    data = encoded(pages[1], "TIFF", save_all=True, append_images=pages[:1], tiffinfo={254: 1})
    assert admit(data, 10**6).detail is None and close(decode(data).rgb, CORNERS)


def nef_like():
    sensor = tiff.write_directory("<", {262: tiff.integer_field("<", tiff.SHORT, [32803])}, 0)
    return raw_tiff(bytes(64) + sensor, 8, 8, 8, t254=1, t330=72)


@pytest.mark.parametrize(
    "data",
    [
        raw_tiff(bytes(64), 8, 8, 8, t50706=1),
        nef_like(),
        raw_tiff(b"CR\2\0" * 16, 8, 8, 8),
        b"\0\0\0\x18ftypcrx " + bytes(40),
        b"FUJIFILMCCD-RAW 0201",
    ],
    ids=["dng", "nef", "cr2", "cr3", "raf"],
)
def test_a_raw_file_is_refused_by_name(data):
    with pytest.raises(Refusal, match="camera RAW"):
        admit(data, 10**6)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L"])
def test_a_streamed_png_matches_one_that_is_decoded_whole(mode, monkeypatch):
    image = Image.fromarray(decode(jpeg(side=403)).rgb[:301]).convert(mode)
    if mode == "RGBA":
        image.paste((0, 0, 0, 0), (0, 0, 203, 150))
    data = encoded(image, "PNG")
    whole = decode(data, 50)
    monkeypatch.setattr(decoding, "_STREAMED_PNG_PIXELS", 0)
    monkeypatch.setattr(streaming, "_STRIP_PIXELS", 10_000)
    streamed = decode(data, 50)
    assert np.abs(streamed.rgb.astype(int) - whole.rgb).mean() < 1
    assert streamed.alpha is whole.alpha is None or close(streamed.alpha, whole.alpha)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "BMP"])
def test_the_cap_applies_on_entry_and_pillows_limit_plays_no_part(kind, monkeypatch):
    data = encoded(CORNERS, kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(Refusal, match="96 x 64"):
        admit(data, 6000)
    assert close(decode(admit(data, 7000).data).rgb, CORNERS) and Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on address space")
def test_a_huge_png_needs_little_memory_and_a_lack_of_memory_is_not_damage(tmp_path):
    (tmp_path / "huge.png").write_bytes(
        png_claiming(20_000, 20_000, (b"\0" + b"\x0f" * 2500) * 20_000)
    )
    program = """
import resource, psutil, pytest
from processing.images import streaming
from processing.images.decoding import decode
streaming.cv2.setNumThreads(1)
data = open("huge.png", "rb").read()
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (150 << 20),) * 2)
assert abs(decode(data, 160).rgb.mean() - 127.5) < 2
with pytest.raises(MemoryError):
    decode(data, 9000)
"""
    subprocess.run(
        [sys.executable, "-c", program.replace("huge.png", str(tmp_path / "huge.png"))], check=True
    )


def test_opencv_running_out_of_memory_is_a_memory_error(monkeypatch):
    def allocate_too_much(*_):
        return cv2.resize(np.zeros((2, 2, 4)), (2**30, 2**20))

    monkeypatch.setattr(decoding, "shrink", allocate_too_much)
    with pytest.raises(MemoryError):
        decode(jpeg(), 50)


def test_a_panorama_is_no_banner():
    assert not any(
        junk_shape(*size) for size in [(6000, 1000), (1024, 170), (500, 3000), (12000, 1000)]
    )
    assert all(
        junk_shape(*size) for size in [(728, 90), (1456, 180), (640, 100), (160, 600), (9000, 300)]
    )


def test_only_a_small_jpeg_is_known_to_be_quick():
    picture = np.zeros((10, 20, 3), np.uint8)
    assert is_jpeg_within(encoded(picture), 200) and not is_jpeg_within(encoded(picture), 199)
    for data in (b"", b"\xff\xd8", encoded(picture)[:30], encoded(picture, "PNG")):
        assert not is_jpeg_within(data, 200)
