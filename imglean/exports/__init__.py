"""Export formats. To add one, write its module and list its function here."""

from imglean.exports.imagefolder import export_imagefolder

FORMATS = {"imagefolder": export_imagefolder}
