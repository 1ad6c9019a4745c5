"""Reduce EXIF, XMP and IPTC blocks to what may be published.

Each block is rebuilt from a list of allowed fields: the credit, the terms of use, and what the
pixels need. So an unknown field is dropped, and so is a block that cannot be parsed.
"""

import struct
from contextlib import suppress

from lxml import etree
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from processing.images import tiff

EXIF_PREFIX = b"Exif\0\0"
CREDIT_TAGS = (Tag.Artist, Tag.Copyright)
DISPLAY_TAGS = (
    *(Tag.Orientation, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit),
    *(Tag.WhitePoint, Tag.PrimaryChromaticities, Tag.YCbCrCoefficients),
)
_COLOUR_TAGS = (Tag.ColorSpace, Tag.Gamma)  # In the Exif directory. They can mark Adobe RGB.

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_XMP_CREDIT = {
    "http://purl.org/dc/elements/1.1/": "creator rights",
    "http://ns.adobe.com/xap/1.0/rights/": "Marked Owner UsageTerms WebStatement",
    "http://ns.adobe.com/photoshop/1.0/": "Credit",
    "http://creativecommons.org/ns#": "license attributionName attributionURL morePermissions",
    "http://ns.useplus.org/ldf/xmp/1.0/": "DataMining",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "DigitalSourceType",
}
_XMP_PROPERTIES = {
    f"{{{namespace}}}{name}" for namespace, names in _XMP_CREDIT.items() for name in names.split()
}
_XMP_ORIENTATION = "{http://ns.adobe.com/tiff/1.0/}Orientation"
# As record and number: the character set, the version, by-line, credit line and copyright notice.
_IPTC_ENCODING = {(1, 90), (2, 0)}
_IPTC_CREDIT = {(2, 80), (2, 110), (2, 116)}
_IPTC_RESOURCE = b"8BIM\x04\x04"


def public_exif(block: bytes, *, credit_only: bool = False) -> bytes:
    """An EXIF block (a TIFF structure) with only the allowed tags, or nothing if it has none."""
    block = block.removeprefix(EXIF_PREFIX)
    try:
        main = tiff.read_directory(block)
    except ValueError:
        return b""
    allowed = CREDIT_TAGS if credit_only else (*CREDIT_TAGS, *DISPLAY_TAGS)
    fields: dict[int, tiff.Field] = {tag: main.fields[tag] for tag in allowed if tag in main.fields}
    body = b""
    if not credit_only and (offset := main.integer(IFD.Exif)):
        with suppress(ValueError):
            found = tiff.read_directory(block, offset).fields
            if colour := {int(tag): found[tag] for tag in _COLOUR_TAGS if tag in found}:
                body = tiff.write_directory(main.order, colour, 8)
                fields[IFD.Exif] = tiff.integer_field(main.order, tiff.LONG, [8])
    return tiff.write_tiff(main.order, fields, body) if fields else b""


def public_xmp(packet: bytes, *, credit_only: bool = False) -> bytes:
    """An XMP packet with only the allowed properties, or nothing if it has none."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_blank_text=True)
    try:
        source = etree.fromstring(packet.strip(b"\0 \r\n"), parser)
    except etree.XMLSyntaxError:
        return b""
    etree.strip_elements(source, etree.Entity, with_tail=False)
    allowed = _XMP_PROPERTIES if credit_only else {*_XMP_PROPERTIES, _XMP_ORIENTATION}
    # Pillow finds the orientation only under its usual prefix.
    prefixes = {"x": "adobe:ns:meta/", "rdf": _RDF, "tiff": "http://ns.adobe.com/tiff/1.0/"}
    prefixes |= dict(zip(("dc", "xmpRights", "photoshop", "cc"), _XMP_CREDIT, strict=False))
    root = etree.Element("{adobe:ns:meta/}xmpmeta", nsmap=prefixes)
    kept = etree.SubElement(etree.SubElement(root, f"{{{_RDF}}}RDF"), f"{{{_RDF}}}Description")
    for description in source.xpath("//rdf:RDF/rdf:Description", namespaces={"rdf": _RDF}):
        for name, value in description.attrib.items():
            if name in allowed:
                etree.SubElement(kept, name).text = value
        kept.extend([child for child in description if child.tag in allowed])
    if not len(kept):
        return b""
    kept.set(f"{{{_RDF}}}about", "")
    etree.cleanup_namespaces(root)
    return bytes(etree.tostring(root, encoding="utf-8"))


def public_iptc(block: bytes) -> bytes:
    """IPTC datasets with only the credit, or nothing if there is none."""
    kept, has_credit, start = [], False, 0
    while block[start : start + 1] == b"\x1c" and start + 5 <= len(block):
        record, number, size = struct.unpack_from(">BBH", block, start + 1)
        if size & 0x8000:  # An extended dataset, such as a preview, ends the text fields.
            break
        if (record, number) in _IPTC_ENCODING | _IPTC_CREDIT:
            kept.append(block[start : start + 5 + size])
            has_credit |= (record, number) in _IPTC_CREDIT
        start += 5 + size
    return b"".join(kept) if has_credit else b""


def public_photoshop_resources(block: bytes) -> bytes:
    """Photoshop's image resources with only the IPTC credit, or nothing if there is none."""
    start = 0
    while block[start : start + 4] == b"8BIM" and start + 12 <= len(block):
        size_at = start + 6 + (block[start + 6] + 2) // 2 * 2  # After a name of even length.
        size = int.from_bytes(block[size_at : size_at + 4])
        is_iptc = block.startswith(_IPTC_RESOURCE, start)
        if is_iptc and (iptc := public_iptc(block[size_at + 4 : size_at + 4 + size])):
            return _IPTC_RESOURCE + struct.pack(">HI", 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
        start = size_at + 4 + size + size % 2
    return b""
