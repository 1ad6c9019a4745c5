import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin

from processing.images.decoding import decode
from processing.images.headers import read_header
from processing.images.reencoding import reencode
from processing.images.stripping import jpeg_segment, without_private_metadata
from tests.support.pictures import encoded, exif_at, jpeg

KINDS = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "tif": "TIFF"}
PIXELS = decode(jpeg()).rgb[:64]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="SECRET"
 xmlns:exif="http://ns.adobe.com/exif/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" exif:GPSLatitude="SECRET" photoshop:Credit="Demo agency">
<photoshop:City>SECRET</photoshop:City><dc:rights><rdf:Alt><rdf:li>Demo terms</rdf:li></rdf:Alt></dc:rights>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"""
IPTC = b"\x1c\x02\x5a\0\x06SECRET\x1c\x02\x50\0\x0cDemo by-line"


def revealing(extension):
    """A file with the word SECRET in every place that its format offers."""
    exif = exif_at(48.5, 2.25)
    exif.update({0x013B: "Demo artist", 0x0110: "SECRET", 0x0112: 6})
    exif.get_ifd(0x8769).update({0x927C: b"SECRET", 0xA431: "SECRET", 0xA001: 65535})
    options = {"xmp": XMP, "icc_profile": PROFILE}
    if extension == "png":
        texts = options["pnginfo"] = PngImagePlugin.PngInfo()
        texts.add_text("Comment", "SECRET")
        texts.add_itxt("XML:com.adobe.xmp", XMP.decode(), zip=True)
        texts.add(b"prVt", b"SECRET")
    if extension == "tif":
        exif[700] = XMP
        options |= {"save_all": True, "append_images": [Image.frombytes("L", (6, 1), b"SECRET")]}
    if extension == "jpg":
        resources = b"8BIM\x04\x0c\0\0\0\0\0\x06SECRET8BIM\x04\x04\0\0" + struct.pack(
            ">I", len(IPTC)
        )
        extra = jpeg_segment(0xED, b"Photoshop 3.0\0" + resources + IPTC) + jpeg_segment(
            0xE4, b"SECRET"
        )
        options |= {"comment": "SECRET", "extra": extra, "progressive": True}
    return (
        encoded(PIXELS, KINDS[extension], exif=exif.tobytes(), **options)
        + jpeg(1)
        + b"ftypmp42 SECRET"
    )


@pytest.mark.parametrize("extension", KINDS)
def test_only_the_pixels_their_profile_and_the_credit_remain(extension):
    original = revealing(extension)
    clean = without_private_metadata(original, extension)
    assert read_header(original).position == (48.5, 2.25) and read_header(clean).position is None
    assert b"SECRET" not in clean and jpeg(1)[-200:] not in clean
    assert (
        np.array_equal(decode(clean).rgb, decode(original).rgb)
        and read_header(clean).orientation == 6
    )
    image = Image.open(io.BytesIO(clean))
    assert image.info["icc_profile"] == PROFILE and image.getexif()[0x013B] == "Demo artist"
    assert b"Demo agency" in image.info["xmp"] and b"Demo terms" in image.info["xmp"]
    assert without_private_metadata(clean, extension) == clean
    if extension == "jpg":
        assert IptcImagePlugin.getiptcinfo(image) == {(2, 80): b"Demo by-line"}
        assert image.getexif().get_ifd(0x8769) == {0xA001: 65535}


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "bmp"])
def test_a_clean_file_keeps_its_bytes(extension):
    data = encoded(PIXELS, KINDS.get(extension, "BMP"))
    assert without_private_metadata(data, extension) == data
    assert without_private_metadata(data + b"SECRET", extension) in (data, None)


@pytest.mark.parametrize("source", KINDS)
@pytest.mark.parametrize("target", ["jpg", "png"])
def test_a_new_encoding_keeps_the_credit_and_on_request_the_position(source, target):
    original = revealing(source)
    public, private = (
        reencode(decode(original), target, original, keep_private=keep) for keep in (False, True)
    )
    assert b"SECRET" not in public and b"Demo artist" in public and b"Demo terms" in public
    assert read_header(public).position is None and read_header(private).position == (48.5, 2.25)
    assert decode(public).rgb.shape == decode(private).rgb.shape == (96, 64, 3)


@given(
    st.sampled_from(list(KINDS)),
    st.dictionaries(st.integers(0, 2500), st.integers(0, 255), max_size=6),
)
def test_damage_raises_nothing(extension, damage):
    data = bytearray(revealing(extension))
    for place, value in damage.items():
        data[place % len(data)] = value
    assert isinstance(without_private_metadata(bytes(data), extension), bytes | None)
