"""Scrapy's settings. The crawl's own are in `crawler.config`.

The project's components are in the `_BASE` settings, so that a user's own are added to them.
"""

import sys
from importlib.metadata import entry_points

BOT_NAME = "imglean"
SPIDER_MODULES = ["crawler.spiders"]
LOG_LEVEL = "INFO"
ADDONS = {entry.value.replace(":", "."): 0 for entry in entry_points(group="imglean.addons")}

# Without a reactor, one process can crawl any number of times.
TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = None if sys.platform == "win32" else "uvloop.Loop"

DOWNLOAD_HANDLERS = {
    **dict.fromkeys(("http", "https"), "crawler.handlers.GuardedHandler"),
    **dict.fromkeys(("data", "file", "ftp", "ftps", "s3")),
}
DOWNLOADER_MIDDLEWARES_BASE = {
    "crawler.middlewares.RobotsMiddleware": 100,
    "scrapy.downloadermiddlewares.httpauth.HttpAuthMiddleware": 300,
    "scrapy.downloadermiddlewares.defaultheaders.DefaultHeadersMiddleware": 400,
    "crawler.middlewares.OptOutMiddleware": 450,
    "crawler.middlewares.RetryMiddleware": 550,
    "crawler.middlewares.RedirectMiddleware": 600,
    "scrapy.downloadermiddlewares.cookies.CookiesMiddleware": 700,
    "scrapy.downloadermiddlewares.stats.DownloaderStats": 850,
    "crawler.middlewares.BudgetMiddleware": 2000,
}
DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS = False  # A failure is weighed for a retry only once.
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}
ITEM_PIPELINES_BASE = {"crawler.pipelines.StorePipeline": 2000}
EXTENSIONS_BASE = {"scrapy.extensions.corestats.CoreStats": 0}
DEFAULT_REQUEST_HEADERS: dict[str, str] = {}
COOKIES_ENABLED = False
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
IMGLEAN_IMAGE_REQUESTS = False  # True sends images through Scrapy even with no component added.

# The driver bounds the queued requests, and the budgets bound the connections. A limit here would
# count requests that wait for a paused host, and starve the others.
CONCURRENT_REQUESTS = 0
CONCURRENT_REQUESTS_PER_DOMAIN = 1_000_000
RESPONSE_MAX_ACTIVE_SIZE = 0
DUPEFILTER_CLASS = "scrapy.dupefilters.BaseDupeFilter"  # The frontier knows what was fetched.
SCHEDULER_PRIORITY_QUEUE = "scrapy.pqueues.ScrapyPriorityQueue"
SCHEDULER_MEMORY_QUEUE = "scrapy.squeues.FifoMemoryQueue"
WARN_ON_GENERATOR_RETURN_VALUE = False
