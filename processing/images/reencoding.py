"""Encode decoded pixels as a new file that keeps the metadata of its original."""

from contextlib import suppress

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from processing.images import tiff
from processing.images.decoding import Picture, encode_jpeg, encode_png
from processing.images.headers import open_with_pillow
from processing.images.metadata import (
    CREDIT_TAGS,
    EXIF_PREFIX,
    public_exif,
    public_iptc,
    public_photoshop_resources,
    public_xmp,
)
from processing.images.stripping import (
    APP1,
    APP13,
    PHOTOSHOP_PREFIX,
    PNG_XMP_PREFIX,
    XMP_PREFIX,
    jpeg_segment,
    png_chunk,
)

_JPEG_QUALITY = 95
_PNG_HEADER_BYTES = 33
_DESCRIPTIVE_TAGS = (*CREDIT_TAGS, Tag.Make, Tag.Model, Tag.DateTime, Tag.ImageDescription)
# Once the pixels are upright sRGB of another size, these would be wrong.
_OUTDATED_TAGS = (
    Tag.ColorSpace,
    Tag.ExifImageWidth,
    Tag.ExifImageHeight,
    Tag.MakerNote,
    IFD.Interop,
)


def reencode(picture: Picture, extension: str, original: bytes, *, keep_private: bool) -> bytes:
    """Encode as "jpg" or "png", with the credit of `original`.

    With `keep_private`, its EXIF position, date and camera details are carried over too.
    """
    exif, xmp, iptc, texts = _metadata_of(original)
    exif = (keep_private and _descriptive_exif(exif)) or public_exif(exif, credit_only=True)
    xmp = public_xmp(xmp, credit_only=True)
    if extension == "png":
        data, place = encode_png(picture), _PNG_HEADER_BYTES
        blocks = [(b"eXIf", b"", exif), (b"iTXt", PNG_XMP_PREFIX, xmp)]
        blocks += [(b"iTXt", key.encode() + bytes(5), text.encode()) for key, text in texts.items()]
        added = [png_chunk(kind, prefix + block) for kind, prefix, block in blocks if block]
    else:
        data = encode_jpeg(picture.rgb, _JPEG_QUALITY)
        place = 4 + int.from_bytes(data[4:6])  # After the JFIF segment.
        resource = b"8BIM\x04\x04\0\0" + len(iptc).to_bytes(4) + iptc
        segments = [(APP1, EXIF_PREFIX, exif), (APP1, XMP_PREFIX, xmp)]
        segments += [(APP13, PHOTOSHOP_PREFIX, public_photoshop_resources(resource))]
        added = [jpeg_segment(kind, prefix + block) for kind, prefix, block in segments if block]
    return b"".join([data[:place], *added, data[place:]])


def _metadata_of(data: bytes) -> tuple[bytes, bytes, bytes, dict[str, str]]:
    """A file's EXIF, XMP and IPTC blocks, and the credit among a PNG's texts."""
    if data.startswith(tiff.SIGNATURES):
        fields = tiff.first_page(data)[1].fields
        xmp, iptc = (
            bytes(fields[tag].data) if tag in fields else b""
            for tag in (Tag.XMLPacket, Tag.IPTCNAA)
        )
        return data, xmp, iptc, {}
    info = open_with_pillow(data).info
    texts: dict[str, str] = {key: str(info[key]) for key in ("Author", "Copyright") if key in info}
    iptc = public_iptc(info.get("photoshop", {}).get(0x0404, b""))
    return info.get("exif") or b"", info.get("xmp") or b"", iptc, texts


def _descriptive_exif(block: bytes) -> bytes:
    """EXIF without the tags that describe the stored pixels. Nothing if it is damaged."""
    with suppress(Exception):  # Pillow raises many types on damaged EXIF.
        source, kept = Image.Exif(), Image.Exif()
        source.load(block)
        kept.update({tag: source[tag] for tag in _DESCRIPTIVE_TAGS if tag in source})
        for directory in (IFD.Exif, IFD.GPSInfo):
            fields = source.get_ifd(directory)
            if wanted := {tag: fields[tag] for tag in fields if tag not in _OUTDATED_TAGS}:
                kept[directory] = wanted
        return kept.tobytes().removeprefix(EXIF_PREFIX) if kept else b""
    return b""
