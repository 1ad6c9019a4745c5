"""Recognise camera RAW files, whose first picture is a preview and not the photo."""

import re
from contextlib import suppress
from itertools import islice

from PIL.ExifTags import Base as Tag

from processing.images import tiff

# Canon's CR2, CR3 and CRW; Olympus; Panasonic; Fujifilm; Sigma; Minolta.
_SIGNATURES = re.compile(
    rb"II\*\0....CR\x02|....ftypcrx |II....HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|FOVb|\0MRM",
    re.DOTALL,
)
_SENSOR_DATA = (32803, 34892)  # PhotometricInterpretation: a colour filter array, or LinearRaw.


def is_camera_raw(data: bytes) -> bool:
    """DNG, NEF, ARW, PEF and their like are TIFF files with a directory of sensor data."""
    if _SIGNATURES.match(data):
        return True
    if not data.startswith(tiff.SIGNATURES):
        return False
    with suppress(ValueError):
        for directory in islice(tiff.directories(data), 8):
            if Tag.DNGVersion in directory.fields or _holds_sensor_data(directory):
                return True
            for offset in directory.integers(Tag.SubIFDs)[:8]:
                if _holds_sensor_data(tiff.read_directory(data, offset)):
                    return True
    return False


def _holds_sensor_data(directory: tiff.Directory) -> bool:
    return directory.integer(Tag.PhotometricInterpretation) in _SENSOR_DATA
