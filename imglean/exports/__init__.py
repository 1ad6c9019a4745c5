"""Export formats. To add one, write a module that defines `FORMAT`, and list it here.

The modules are named and not imported, so that `imglean --help` can list them at no cost.
"""

FORMATS = {
    "imagefolder": "imglean.exports.formats.imagefolder",
    "webdataset": "imglean.exports.formats.webdataset",
    "parquet": "imglean.exports.formats.parquet",
    "embeddings": "imglean.exports.formats.embeddings",
    "coco": "imglean.exports.formats.coco",
    "yolo": "imglean.exports.formats.yolo",
    "masks": "imglean.exports.formats.masks",
    "cutouts": "imglean.exports.formats.cutouts",
    "svg": "imglean.exports.formats.svg",
    "tps": "imglean.exports.formats.tps",
    "csv": "imglean.exports.formats.coefficients",
}
