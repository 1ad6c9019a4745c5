import io

import numpy as np
from PIL import ExifTags, Image

from imglean.demo.drawing import draw


def encoded(image, kind="JPEG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def exif_at(lat, lon):
    (exif := Image.Exif()).get_ifd(ExifTags.IFD.GPSInfo).update(
        {1: "NS"[lat < 0], 2: (abs(lat), 0, 0), 3: "EW"[lon < 0], 4: (0, abs(lon) * 60, 0)}
    )
    return exif


def jpeg(seed=0, side=96):
    """A picture that differs for each seed."""
    return encoded(draw(None, seed, is_plain=False, side=side))


KEEP_PAINTED = {"models": "classic", "filter.keep_drawings": True}  # They are flat paint.


def write_pools(folder, names=("chair", "hammer", "cup"), right=14, wrong=6, first=0):
    """A subfolder for each name. File names tell the tests, but not the ranking, what is right."""
    for number, name in enumerate(names):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for n in range(first, first + right + wrong):
            subject = name if n - first < right else None
            image = draw(subject, 1000 * number + n, is_plain=True, side=160)
            (folder / name / f"{'a' if subject else 'b'}{n}.jpg").write_bytes(encoded(image))
    return folder
