"""Export formats. To add one, write its module and list it here."""

from imglean.exports import coco, coefficients, imagefolder, parquet, svg, tps, webdataset

FORMATS = {
    "imagefolder": imagefolder.FORMAT,
    "webdataset": webdataset.FORMAT,
    "parquet": parquet.FORMAT,
    "coco": coco.FORMAT,
    "svg": svg.FORMAT,
    "tps": tps.FORMAT,
    "csv": coefficients.FORMAT,
}
