"""A query beside its best matches, with the verified points joined."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cluster.run.shards import read_image
from imglean.identification.answers import Identification
from imglean.identification.searching import Index
from processing.images.decoding import decode

_SIDE, _GAP, _CAPTION = 420, 16, 30
_SHOWN, _MAX_LINES = 3, 60


def drawn(index: Index, data: bytes, found: Identification) -> bytes:
    """A JPEG with a row for each match."""
    matches = [match for n, match in enumerate(found.matches[:_SHOWN]) if match.score > 0 or not n]
    rows = index.rows([match.id for match in matches])
    row_height = _SIDE + _CAPTION + _GAP
    size = 2 * _SIDE + 3 * _GAP, _CAPTION + _GAP + row_height * max(len(matches), 1)
    sheet = Image.new("RGB", size, "white")
    pen, font, query = ImageDraw.Draw(sheet), ImageFont.load_default(17), _fitted(data)
    heading = f"{found.caption() or 'No match'} (confidence {found.confidence:.2f})"
    pen.text((_GAP, _GAP), heading, "black", ImageFont.load_default(21))
    sheet.paste(query[0], (_GAP, 2 * _CAPTION + _GAP))
    for number, match in enumerate(matches):
        row, top = rows[match.id][0], 2 * _CAPTION + _GAP + number * row_height
        other = _fitted(read_image(index.store, row))[0]
        left = _SIDE + 2 * _GAP
        sheet.paste(query[0], (_GAP, top))
        sheet.paste(other, (left, top))
        caption = f"{match.name[:40]}: score {match.score:.1f} by {match.voice}"
        pen.text((_GAP, top - 24), caption, "#66707d", font)
        scales = _SIDE / np.repeat([query[1], max(row["width"], row["height"])], 2)
        points = np.reshape(match.points, (-1, 4)) * scales + np.array([_GAP, top, left, top])
        colour = "#12b886" if match.score > 0 else "#d6336c"
        for number, (x, y, far_x, far_y) in enumerate(points.tolist()):
            if number % -(-len(points) // _MAX_LINES) == 0:
                pen.line((x, y, far_x, far_y), colour)
            for centre in ((x, y), (far_x, far_y)):
                pen.circle(centre, 3, colour, "white")
    sheet.save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()


def _fitted(data: bytes) -> tuple[Image.Image, int]:
    """The picture with a longer side of `_SIDE`, and the original's longer side."""
    picture = decode(data, _SIDE)
    side = max(picture.width, picture.height)
    size = (max(1, round(length * _SIDE / side)) for length in (picture.width, picture.height))
    return Image.fromarray(picture.rgb).resize(tuple(size)), side  # type: ignore[arg-type]
