"""Scrapy's settings. What users may change is in `crawler.config`."""

import sys

BOT_NAME = "imglean"
SPIDER_MODULES = ["crawler.spiders"]
ITEM_PIPELINES = {"crawler.pipelines.ReportPipeline": 100}
LOG_LEVEL = "INFO"

# Without a reactor, one process can crawl any number of times.
TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = None if sys.platform == "win32" else "uvloop.Loop"

TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
DOWNLOAD_HANDLERS = {
    **dict.fromkeys(("http", "https"), "crawler.download.handlers.JobHandler"),
    **dict.fromkeys(("data", "file", "ftp", "ftps", "s3")),
}
DOWNLOAD_HANDLERS_BY_NAME = {"lane": "crawler.download.handlers.LaneHandler"}

# The fetcher applies robots.txt, redirects, retries and caps to lanes and requests alike.
DOWNLOADER_MIDDLEWARES_BASE: dict[str, int] = {}
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
EXTENSIONS_BASE = {"scrapy.extensions.corestats.CoreStats": 0}
# The driver bounds the window, and gates bound the connections. A limit here would count
# requests that wait on a paused host, and starve the others.
CONCURRENT_REQUESTS = 0
CONCURRENT_REQUESTS_PER_DOMAIN = 1_000_000
RESPONSE_MAX_ACTIVE_SIZE = 0
DUPEFILTER_CLASS = "scrapy.dupefilters.BaseDupeFilter"
SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.ScrapyPriorityQueue"
SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
WARN_ON_GENERATOR_RETURN_VALUE = False
