"""Scrapy settings that send images through the middlewares, for `downloads` to compare."""

IMGLEAN_IMAGE_REQUESTS = True
