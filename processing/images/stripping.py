"""Remove private metadata from an image file, and copy its compressed pixels as they are."""

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import accumulate

from PIL.ExifTags import Base as Tag

from processing.images import tiff
from processing.images.metadata import (
    CREDIT_TAGS,
    DISPLAY_TAGS,
    EXIF_PREFIX,
    public_exif,
    public_iptc,
    public_photoshop_resources,
    public_xmp,
)

XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
PNG_XMP_PREFIX = b"XML:com.adobe.xmp\0\0\0\0\0"
APP1, APP13 = 0xE1, 0xED

_APP0, _APP2, _APP14, _APP15, _COMMENT = 0xE0, 0xE2, 0xEE, 0xEF, 0xFE
_START_OF_SCAN, _END_OF_IMAGE = 0xDA, 0xD9
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JPEG_BLOCKS: dict[tuple[int, bytes], Callable[[bytes], bytes]] = {
    (_APP0, b"JFIF\0"): lambda block: block[:7] + b"\0\0",  # The zeros mean no thumbnail.
    (APP1, EXIF_PREFIX): public_exif,
    (APP1, XMP_PREFIX): public_xmp,
    (_APP2, b"ICC_PROFILE\0"): bytes,
    (APP13, PHOTOSHOP_PREFIX): public_photoshop_resources,
    (_APP14, b"Adobe"): lambda block: block[:7],  # It gives the colour transform.
}
_PNG_CHUNKS = {
    *b"IHDR PLTE IDAT IEND tRNS bKGD sBIT pHYs sCAL acTL fcTL fdAT".split(),
    *b"gAMA cHRM sRGB iCCP cICP mDCV cLLI".split(),
}
_PNG_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_PNG_CREDITS = (b"Author\0", b"Copyright\0")
_MAX_XMP_BYTES = 1 << 22
_WEBP_CHUNKS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"ICCP"}
_WEBP_EXIF_FLAG, _WEBP_XMP_FLAG = 0x08, 0x04
_TIFF_TAGS = {
    *(Tag.ImageWidth, Tag.ImageLength, Tag.BitsPerSample, Tag.SamplesPerPixel, Tag.SampleFormat),
    *(Tag.Compression, Tag.Predictor, Tag.FillOrder, Tag.T4Options, Tag.T6Options, Tag.JPEGTables),
    *(Tag.PlanarConfiguration, Tag.RowsPerStrip, Tag.TileWidth, Tag.TileLength, Tag.ExtraSamples),
    *(Tag.PhotometricInterpretation, Tag.ColorMap, Tag.InkSet, Tag.InterColorProfile),
    *(Tag.YCbCrSubSampling, Tag.YCbCrPositioning, Tag.ReferenceBlackWhite, Tag.TransferFunction),
    *CREDIT_TAGS,
    *DISPLAY_TAGS,
}
_OLD_JPEG = 6  # A TIFF compression that points into the file from tags of its own.


def without_private_metadata(data: bytes, extension: str) -> bytes | None:
    """The file with only its picture, its credit, and what the pixels need, such as a profile.

    Positions, dates, camera details, maker notes, comments, thumbnails, and anything that trails
    the picture are left out. Gives None for a file that can only be cleaned by encoding it again.
    """
    strippers = {"jpg": _jpeg, "png": _png, "webp": _webp, "tif": _tiff, "bmp": _bmp}
    try:
        return strippers[extension](data) if extension in strippers else None
    except (ValueError, struct.error, zlib.error):
        return None


def jpeg_segment(marker: int, payload: bytes) -> bytes:
    """A marker segment, or nothing if the payload is too long for one."""
    size = len(payload) + 2
    return struct.pack(">BBH", 0xFF, marker, size) + payload if size < 1 << 16 else b""


def png_chunk(kind: bytes, payload: bytes) -> bytes:
    checksum = zlib.crc32(kind + payload)
    return struct.pack(">I4s", len(payload), kind) + payload + struct.pack(">I", checksum)


def _jpeg(data: bytes) -> bytes:
    parts, position, is_in_scan = [data[:2]], 2, False
    while True:
        found = _JPEG_MARKER.search(data, position)
        start = found.start() if found else len(data)
        if is_in_scan:
            parts.append(data[position:start])
        if not found or (marker := data[start + 1]) == _END_OF_IMAGE:
            return b"".join([*parts, b"\xff\xd9"])
        position = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        is_in_scan = marker == _START_OF_SCAN
        if _APP0 <= marker <= _APP15 or marker == _COMMENT:
            parts.append(_public_jpeg_segment(marker, data[start + 4 : position]))
        else:
            parts.append(data[start:position])


def _public_jpeg_segment(marker: int, payload: bytes) -> bytes:
    for (known_marker, prefix), reduce in _JPEG_BLOCKS.items():
        if marker == known_marker and payload.startswith(prefix):
            block = reduce(payload[len(prefix) :])
            return jpeg_segment(marker, prefix + block) if block else b""
    return b""


def _png(data: bytes) -> bytes:
    parts, start, kind = [data[:8]], 8, b""
    while kind != b"IEND":
        size, kind = struct.unpack_from(">I4s", data, start)
        chunk, start = data[start : start + size + 12], start + size + 12
        if kind in _PNG_CHUNKS or (kind in _PNG_TEXTS and chunk.startswith(_PNG_CREDITS, 8)):
            parts.append(chunk)
        elif kind == b"eXIf" and (exif := public_exif(chunk[8:-4])):
            parts.append(png_chunk(kind, exif))
        elif kind == b"iTXt" and (xmp := public_xmp(_png_xmp(chunk[8:-4]))):
            parts.append(png_chunk(kind, PNG_XMP_PREFIX + xmp))
    return b"".join(parts)


def _png_xmp(payload: bytes) -> bytes:
    """The packet in an iTXt chunk, or nothing if it holds another text."""
    keyword, _, rest = payload.partition(b"\0")
    if keyword != b"XML:com.adobe.xmp":
        return b""
    text = rest[2:].split(b"\0", 2)[-1]
    return zlib.decompressobj().decompress(text, _MAX_XMP_BYTES) if rest[:1] == b"\1" else text


def _webp(data: bytes) -> bytes:
    reducers = {b"EXIF": public_exif, b"XMP ": public_xmp} | dict.fromkeys(_WEBP_CHUNKS, bytes)
    chunks = [
        (kind, kept)
        for kind, payload in _riff_chunks(data)
        if kind in reducers and (kept := reducers[kind](payload))
    ]
    kinds = {kind for kind, _ in chunks}
    flags = _WEBP_EXIF_FLAG * (b"EXIF" in kinds) | _WEBP_XMP_FLAG * (b"XMP " in kinds)
    body = [b"WEBP"]
    for kind, payload in chunks:
        if kind == b"VP8X":
            payload = bytes(
                [payload[0] & ~(_WEBP_EXIF_FLAG | _WEBP_XMP_FLAG) | flags, *payload[1:]]
            )
        body += struct.pack("<4sI", kind, len(payload)), payload, bytes(len(payload) % 2)
    return b"".join([b"RIFF", struct.pack("<I", sum(map(len, body))), *body])


def _riff_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start, end = 12, min(8 + int.from_bytes(data[4:8], "little"), len(data))
    while start + 8 <= end:
        kind, size = struct.unpack_from("<4sI", data, start)
        yield kind, data[start + 8 : start + 8 + size]
        start += 8 + size + size % 2


def _tiff(data: bytes) -> bytes | None:
    """Write a new file with the first page's strips or tiles."""
    page = tiff.first_page(data)[1]
    is_tiled = Tag.TileOffsets in page.fields
    offsets_tag = Tag.TileOffsets if is_tiled else Tag.StripOffsets
    sizes_tag = Tag.TileByteCounts if is_tiled else Tag.StripByteCounts
    sizes = page.integers(sizes_tag)
    if page.integer(Tag.Compression) == _OLD_JPEG or not 0 < sum(sizes) <= len(data):
        return None
    places = zip(page.integers(offsets_tag), sizes, strict=True)
    strips = [data[offset : offset + size] for offset, size in places]
    fields = {tag: field for tag, field in page.fields.items() if tag in _TIFF_TAGS}
    for tag, reduce in ((Tag.XMLPacket, public_xmp), (Tag.IPTCNAA, public_iptc)):
        if tag in page.fields and (block := reduce(bytes(page.fields[tag].data))):
            fields[tag] = tiff.Field(tiff.UNDEFINED, len(block), block)
    lengths = [len(strip) for strip in strips]
    offsets = list(accumulate(lengths[:-1], initial=8))
    fields[offsets_tag] = tiff.integer_field(page.order, tiff.LONG, offsets)
    fields[sizes_tag] = tiff.integer_field(page.order, tiff.LONG, lengths)
    return tiff.write_tiff(page.order, fields, b"".join(strips))


def _bmp(data: bytes) -> bytes | None:
    """BMP has no metadata, so a file is clean if it ends with its uncompressed rows."""
    offset, _, width, height, _, bits = struct.unpack_from("<IIiiHH", data, 10)
    row_bytes = (width * bits + 31) // 32 * 4
    return data if 0 <= len(data) - offset - row_bytes * abs(height) < 4 else None
