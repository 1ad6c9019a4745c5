import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from processing.images.decoding import decode
from processing.images.headers import read_header
from processing.reasons import Refusal
from tests.support.pictures import encoded, jpeg

CORNERS = np.kron(
    [[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [0, 0, 0]]], np.ones((32, 48, 1))
).astype("u1")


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
        (encoded(Image.new("1", (9000, 9000)), "PNG"), "too_many_pixels"),
    ],
    ids=["cut", "cut and closed", "header", "png", "svg", "eps", "bomb"],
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
