"""Tell icons, logos, stand-ins and trackers from pictures, without downloading them."""

import re

from yarl import URL

from crawler.pages.variants import Variant, declared_size, width_in
from crawler.pages.visible import Element, is_hidden

IMAGE_FILE = re.compile(r"\.(jpe?g|png|webp|avif|gif|tiff?|bmp|heic)$", re.IGNORECASE)

_MIN_SIDE = 64
_DECORATIVE_PATH = re.compile(
    r"(?<![a-z])(logos?|(fav)?icons?|sprites?|(gr)?avatars?|spacer|spaceball|spinner|ajax-loader|"
    r"placeholders?|emojis?|emoticons?|smil(ie|ey)s?|btn|ads|leaderboard)(?![a-z])"
    r"|/(logo\w*|blank|pixel|transparent|clear|loading|loader|beacon|track(ing)?)(\.\w+)?$"
    r"|/(\w|1x1|lazy|gr[ae]y|dot)\.gif$|\.(svg|ico)$"
)
_DECORATIVE_CLASS = re.compile(r"(?<![a-z])(logo|icon|avatar|emoji)(?![a-z])")
_TRACKER = re.compile(
    r"(^|\.)(doubleclick|scorecardresearch|quantserve|google-analytics|googleadservices|"
    r"googlesyndication|imrworldwide|2o7|omtrdc|adnxs|ivwbox|xiti|gravatar)\.\w+$|"
    r"^(ads?|pixel|stats|analytics|metrics|tracking)\."
)


def is_decoration(url: URL) -> bool:
    is_tiny = (width_in(url.path_qs) or _MIN_SIDE) < _MIN_SIDE
    is_strip = re.search(r"(?<![a-z0-9])\d{2,3}x[1-5]?\d(?![a-z0-9])", url.name.lower())
    return bool(
        is_tiny
        or is_strip
        or _DECORATIVE_PATH.search(url.path.lower())
        or _TRACKER.search(url.host or "")
    )


def is_classed_as_decoration(image: Element) -> bool:
    return bool(_DECORATIVE_CLASS.search(image.get("class", "").lower()))


def is_too_small(image: Element, best: Variant) -> bool:
    sides = [declared_size(image, side) for side in ("width", "height")]
    stated = [side for side in sides if side is not None]
    if not stated:
        # Trackers hide, or sit in <noscript> with nothing to say that they are pictures.
        is_unseen = is_hidden(image) or next(image.iterancestors("noscript"), None) is not None
        is_file = IMAGE_FILE.search(best.address.partition("?")[0])
        return is_unseen and not is_file and not image.get("alt")
    if min(stated) <= 1:
        return not best.is_lazy  # A lazy image may state the size of its stand-in.
    has_large_variant = best.width != sides[0] and (best.width or 0) >= 4 * _MIN_SIDE
    return min(stated) < _MIN_SIDE and not has_large_variant
