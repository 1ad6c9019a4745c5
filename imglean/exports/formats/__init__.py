"""One module for each export format. `imglean.exports.FORMATS` lists them."""
