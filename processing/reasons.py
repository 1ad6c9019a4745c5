"""Every reason for which a candidate image is not kept."""

from enum import StrEnum


class Reason(StrEnum):
    meaning: str

    def __new__(cls, value: str, meaning: str = "") -> "Reason":
        member = str.__new__(cls, value)
        member._value_ = value
        member.meaning = meaning
        return member

    BAD_URL = "bad_url", "Not an http or https URL."
    PRIVATE_ADDRESS = "private_address", "A private address that --allow-network does not name."
    ROBOTS = "robots", "The site's robots.txt forbids it."
    ROBOTS_UNREACHABLE = "robots_unreachable", "The site's robots.txt gave a server error."
    NOAI = "noai", "The image or its page says noai, noindex or the like."
    TDM_RESERVED = "tdm_reserved", "The owner reserves text and data mining."
    LICENCE = "licence", "Its licence is unknown or outside the licence filter."
    SENSITIVE = "sensitive", "Its source marks it as sensitive."
    DECORATION = "decoration", "Its address or class suggests an icon or a logo."
    DNS = "dns", "The host name was not found."
    CONNECTION = "connection", "The connection failed or broke off."
    TLS = "tls", "The certificate could not be verified."
    TIMEOUT = "timeout", "The request passed its deadline."
    NOT_FOUND = "not_found", "HTTP 404 or 410."
    HTTP_ERROR = "http_error", "The server refused the request."
    SERVER_ERROR = "server_error", "HTTP 5xx or 408."
    THROTTLED = "throttled", "The server kept asking to slow down."
    DEFERRED = "deferred", "The host is paused, down or out of quota."
    BAD_ANSWER = "bad_answer", "The answer was an error, or not in the expected form."
    TOO_MANY_REDIRECTS = "too_many_redirects", "More redirects than allowed."
    TOO_LARGE = "too_large", "More bytes than allowed."
    TOO_MANY_PIXELS = "too_many_pixels", "More pixels than allowed."
    UNREADABLE = "unreadable", "The file could not be opened."
    NOT_IMAGE = "not_image", "The bytes are not in an image format."
    BROKEN = "broken", "The image is cut short or corrupt."
    CRASHED = "crashed", "The image crashed or hung its worker."
    OUT_OF_MEMORY = "out_of_memory", "There was not enough memory to work on the image."
    LOST = "lost", "Its stored bytes were damaged, and its source no longer gives them."
    REMOVED = "removed", "`imglean remove` has erased it from the run. It gets no row."
    TOO_SMALL = "too_small", "The shorter side is under the minimum."
    DUPLICATE = "duplicate", "An exact copy of another image of this name."
    NEAR_DUPLICATE = "near_duplicate", "An edited copy of a better image of this name."
    BLANK = "blank", "Blank, or nearly of one colour."
    BLURRED = "blurred", "Nothing in it is sharp."
    BANNER = "banner", "A strip, or the size of an advertising banner."
    PLACEHOLDER = "placeholder", "A graphic that its host sends for many URLs."
    DRAWING = "drawing", "A drawing, chart, map or text. --keep-drawings keeps these."
    LOW_SCORE = "low_score", "It probably shows something else. --min-score moves the cut."
    EXCLUDED = "excluded", "A copy of a picture that you gave to --exclude."
    REJECTED = "rejected", "You, or a crawl component of yours, rejected it."


class Refusal(Exception):
    """One candidate is unusable. The work around it goes on."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail or self.reason.meaning
