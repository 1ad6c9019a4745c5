"""One HTTP request, within caps on time and size, to a public address."""

import asyncio
import errno
import re
import ssl
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial

import aiohttp
import truststore
from multidict import CIMultiDictProxy
from yarl import URL

from crawler.config import CrawlSettings
from crawler.download.errors import Unreachable
from crawler.download.resolver import SystemResolver
from crawler.politeness.addresses import REFUSED, check_address, guarded_socket
from crawler.politeness.identity import user_agent
from processing.reasons import Reason, Refusal

_ERROR_BODY_BYTES = 16_384
_LONGEST_PAUSE = 30 * 86_400
_CONNECT_SECONDS = 10
_NEXT_ADDRESS_SECONDS = 0.5  # RFC 8305. Long enough that few far hosts see a second connection.
_PROXY_LOOKUP_SECONDS = 2
_CACHED_HOSTS = 10_000
_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EHOSTUNREACH)


@dataclass(slots=True)
class Call:
    """An HTTP request."""

    url: URL
    max_bytes: int  # After decompression.
    headers: Mapping[str, str] | None = None
    method: str = "GET"
    body: bytes | None = None
    truncate: bool = False  # Keep the start of a long body, instead of refusing it.


@dataclass(slots=True)
class Reply:
    """An HTTP response."""

    url: URL
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes
    seconds: float = 0.0

    @property
    def is_throttled(self) -> bool:
        return self.status == 429 or (self.status == 503 and self.retry_after is not None)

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
    """An HTTP client that follows no redirect, keeps no cookie, and reads no proxy variable."""

    def __init__(self, settings: CrawlSettings) -> None:
        self._connect_seconds = max(_CONNECT_SECONDS, settings.timeout / 3)
        self._allowed = settings.allow_network
        self._proxy = URL(str(settings.proxy)) if settings.proxy else None
        self._resolver = SystemResolver()
        self._lookups: dict[str, asyncio.Task[list[str]]] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=4,
                resolver=self._resolver,
                ttl_dns_cache=300,
                dns_cache_max_size=_CACHED_HOSTS,
                happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS,
                ssl=_system_trust(),
                # With a proxy, every connection goes to it, and `send` checks the destination.
                socket_factory=None if self._proxy else partial(guarded_socket, self._allowed),
            ),
            proxy=self._proxy,
            headers={"User-Agent": user_agent(settings.contact), "Accept-Encoding": "gzip"},
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=1 << 20,
        )

    async def send(self, call: Call, seconds: float) -> Reply:
        """The reply, whatever its status. Raises `Refusal` if there is none within `seconds`."""
        deadline = aiohttp.ClientTimeout(
            max(seconds, 0.001), connect=self._connect_seconds, ceil_threshold=float("inf")
        )
        try:
            if self._proxy:
                await self._check_destination(call.url.raw_host or "")
            async with self._session.request(
                call.method,
                call.url,
                headers=call.headers,
                data=call.body,
                allow_redirects=False,
                timeout=deadline,
            ) as response:
                if response.status == 407:
                    raise Refusal(Reason.CONNECTION, "the proxy wants a user name and password")
                if response.status == 200:
                    body = await _read(response, call.max_bytes, call.truncate)
                else:
                    body = await _read(response, _ERROR_BODY_BYTES, truncate=True)
                return Reply(call.url, response.status, response.headers, body)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explained(error) from None

    async def close(self) -> None:
        await self._session.close()
        await self._resolver.close()

    async def _check_destination(self, host: str) -> None:
        """Refuse a host that is private as this machine resolves it, before the proxy is asked."""
        if host not in self._lookups:
            if len(self._lookups) >= _CACHED_HOSTS:
                self._lookups.clear()
            self._lookups[host] = asyncio.create_task(self._addresses(host))
        for address in await asyncio.shield(self._lookups[host]):
            check_address(address, self._allowed)

    async def _addresses(self, host: str) -> list[str]:
        with suppress(OSError):  # Behind a proxy, the machine often resolves no outside name.
            found = await asyncio.wait_for(self._resolver.resolve(host), _PROXY_LOOKUP_SECONDS)
            return [entry["host"] for entry in found]
        return []


def _system_trust() -> ssl.SSLContext | bool:
    """The system's certificate store. On Linux that is OpenSSL's, which is aiohttp's default."""
    is_linux = sys.platform == "linux"  # There, truststore would reread it for each connection.
    return True if is_linux else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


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
    """The reason for a client's error, in words that hold no URL, since that may hold a key."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return Unreachable(Reason.TIMEOUT, "no connection was made in time")
    if isinstance(error, TimeoutError):
        return Refusal(Reason.TIMEOUT)
    if refused := re.search(rf"[0-9a-f.:]+ {REFUSED}", str(error)):
        return Refusal(Reason.PRIVATE_ADDRESS, refused[0])
    if isinstance(error, aiohttp.ClientSSLError):
        return Refusal(Reason.TLS, str(error))
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return Unreachable(Reason.DNS, error.host)
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return Unreachable(Reason.CONNECTION, f"no connection to the proxy at {error.host}")
    if isinstance(error, aiohttp.ClientConnectorError) and error.errno in _NO_ROUTE:
        return Unreachable(Reason.CONNECTION, f"no route to {error.host}")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Refusal(Reason.CONNECTION, f"the proxy answered {error.status}")
    if isinstance(error, aiohttp.ClientResponseError):
        return Refusal(Reason.CONNECTION, error.message)
    if isinstance(error, ValueError):
        return Refusal(Reason.BAD_URL)
    return Refusal(Reason.CONNECTION, str(error))


def _timestamp(date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
