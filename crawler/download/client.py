"""One HTTP request, within caps on time and size, to a public address."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from crawler.config import CrawlSettings
from crawler.manners.addresses import REFUSED, guarded_socket
from crawler.manners.identity import user_agent
from processing.reasons import Reason, Refusal

_ERROR_BODY_BYTES = 16_384
_LONGEST_PAUSE = 30 * 86_400


@dataclass(slots=True)
class Call:
    url: URL
    max_bytes: int  # After decompression.
    headers: Mapping[str, str] | None = None
    method: str = "GET"
    body: bytes | None = None
    truncate: bool = False  # Keep the start of a long body, instead of refusing it.


@dataclass(slots=True)
class Reply:
    url: URL
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes
    site_reservation: str | None = None

    @property
    def location(self) -> str | None:
        return self.headers.get("Location") if self.status in (301, 302, 303, 307, 308) else None

    @property
    def retry_after(self) -> float | None:
        """Seconds, from a number or a date. A date is read against the server's own clock."""
        value = self.headers.get("Retry-After", "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            return min(float(value), _LONGEST_PAUSE)
        if (until := _timestamp(value)) is None:
            return None
        now = _timestamp(self.headers.get("Date", "")) or time.time()
        return min(max(until - now, 0), _LONGEST_PAUSE)


class Client:
    """Follows no redirect, keeps no cookie, and uses no proxy, which would hide the address."""

    def __init__(self, settings: CrawlSettings) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=4,
                ttl_dns_cache=300,
                dns_cache_max_size=10_000,
                happy_eyeballs_delay=None,  # Racing two addresses would open two connections.
                socket_factory=partial(guarded_socket, settings.allow_network),
            ),
            headers={"User-Agent": user_agent(settings.contact), "Accept-Encoding": "gzip"},
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=1 << 20,
        )

    async def send(self, call: Call, seconds: float) -> Reply:
        """Any status is a reply. Raises `Refusal` if there is none within `seconds`."""
        try:
            async with self._session.request(
                call.method,
                call.url,
                headers=call.headers,
                data=call.body,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(max(seconds, 0.001), ceil_threshold=float("inf")),
            ) as response:
                if response.status == 200:
                    body = await _read(response, call.max_bytes, call.truncate)
                else:
                    body = await _read(response, _ERROR_BODY_BYTES, truncate=True)
                return Reply(call.url, response.status, response.headers, body)
        except TimeoutError:
            raise Refusal(Reason.TIMEOUT) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explained(error) from None

    async def close(self) -> None:
        await self._session.close()


async def _read(response: aiohttp.ClientResponse, max_bytes: int, truncate: bool) -> bytes:
    too_large = not truncate and (response.content_length or 0) > max_bytes
    chunks, size = [], 0
    while not too_large and (chunk := await response.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
        too_large = size > max_bytes
    if too_large and not truncate:
        raise Refusal(Reason.TOO_LARGE, f"over {max_bytes:,} bytes")
    return b"".join(chunks)


def _explained(error: Exception) -> Refusal:
    if refused := re.search(rf"[0-9a-f.:]+ {REFUSED}", str(error)):
        return Refusal(Reason.PRIVATE_ADDRESS, refused[0])
    if isinstance(error, aiohttp.ClientSSLError):
        return Refusal(Reason.TLS, str(error))
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return Refusal(Reason.DNS, error.host)
    if isinstance(error, aiohttp.ClientResponseError):
        return Refusal(Reason.CONNECTION, error.message)  # Its own text would hold the URL.
    if isinstance(error, ValueError):
        return Refusal(Reason.BAD_URL)
    return Refusal(Reason.CONNECTION, str(error))


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
