"""Tell icons, logos, placeholders and trackers from pictures, without downloading them.

Some signs are proof, such as a stated size of a few pixels. A word in the address is only a hint,
since `spinner` and `icon` are also things that people photograph.
"""

import re

from yarl import URL

from crawler.pages.variants import Variant, declared_size, width_in
from crawler.pages.visible import Element, is_hidden

IMAGE_FILE = re.compile(r"\.(jpe?g|png|webp|avif|gif|tiff?|bmp|heic)$", re.IGNORECASE)

_MIN_SIDE = 64
_LARGE_SIDE = 200
_NOT_A_PICTURE = re.compile(
    r"/(\w|1x1|lazy|gr[ae]y|dot|blank|pixel|spacer|spaceball|transparent|clear|(ajax-)?loader|"
    r"loading)\.gif$|\.(svg|ico)$"
)
_TRACKER_DOMAIN = re.compile(
    r"(^|\.)(doubleclick|scorecardresearch|quantserve|google-analytics|googleadservices|"
    r"googlesyndication|imrworldwide|2o7|omtrdc|adnxs|ivwbox|xiti|gravatar)\.\w+$"
)
_PATH_HINT = re.compile(
    r"(?<![a-z])(logos?|(fav)?icons?|sprites?|(gr)?avatars?|spacer|spinner|ajax-loader|"
    r"placeholders?|emojis?|emoticons?|smil(ie|ey)s?|btn|ads|leaderboard)(?![a-z])"
    r"|(?<=/)(logo\w*|blank|pixel|transparent|clear|loading|loader|beacon|track(ing)?)"
    r"(?=(\.\w+)?$)"
)
_STRIP_HINT = re.compile(r"(?<![a-z0-9])\d{2,3}x[1-5]?\d(?![a-z0-9])")
_CLASS_HINT = re.compile(r"(?<![a-z])(logo|icon|avatar|emoji)(?![a-z])")
_HOST_HINT = re.compile(r"^(ads?|pixel|stats|analytics|metrics|tracking)(?=\.)")


def is_never_a_picture(url: URL) -> bool:
    """Whether the URL is that of a vector icon, a spacer GIF or a known tracker."""
    return bool(_NOT_A_PICTURE.search(url.path.lower()) or _TRACKER_DOMAIN.search(url.host or ""))


def hint_in_url(url: URL) -> str | None:
    """The part of a URL that suggests a decoration, such as `logo` or `120x40`."""
    found = (
        _PATH_HINT.search(url.path.lower())
        or _STRIP_HINT.search(url.name.lower())
        or _HOST_HINT.search(url.host or "")
    )
    if found:
        return found[0]
    width = width_in(url.path_qs)
    return f"{width:.0f}px" if width and width < _MIN_SIDE else None


def hint_in_class(element: Element) -> str | None:
    found = _CLASS_HINT.search(element.get("class", "").lower())
    return found[0] if found else None


def is_stated_large(element: Element, best: Variant) -> bool:
    """Whether the page's layout, or a width that it gives for the file, outranks any hint."""
    sides = _stated_sides(element)
    if sides and min(sides) >= _LARGE_SIDE:
        return True
    return best.is_measured and (best.width or 0) >= 2 * _LARGE_SIDE


def is_too_small(image: Element, best: Variant) -> bool:
    """Whether the page shows the image at a few pixels, or not at all, and offers none larger."""
    sides = _stated_sides(image)
    if not sides:
        # Trackers hide, or sit in <noscript> with nothing to say that they are pictures.
        is_unseen = is_hidden(image) or next(image.iterancestors("noscript"), None) is not None
        is_file = IMAGE_FILE.search(best.address.partition("?")[0])
        return is_unseen and not is_file and not image.get("alt")
    if min(sides) <= 1:
        return not best.is_lazy  # A lazy image may state the size of its placeholder.
    is_shown_width = best.width == declared_size(image, "width")
    has_large_variant = not is_shown_width and (best.width or 0) >= 4 * _MIN_SIDE
    return min(sides) < _MIN_SIDE and not has_large_variant


def _stated_sides(element: Element) -> list[float]:
    sides = (declared_size(element, side) for side in ("width", "height"))
    return [side for side in sides if side is not None]
