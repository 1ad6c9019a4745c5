"""The Scrapy project: from names or URL lists to image shards and rows."""
