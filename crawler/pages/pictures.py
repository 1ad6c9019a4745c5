"""Find each picture on a page once, at a suitable size, with its text features."""

import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from yarl import URL

from crawler.pages.decorations import (
    IMAGE_FILE,
    is_classed_as_decoration,
    is_decoration,
    is_too_small,
)
from crawler.pages.variants import (
    GOOD_WIDTH,
    Variant,
    best_variant,
    identity,
    variants_of,
    width_in,
)
from crawler.pages.visible import Element, text_of, walk
from crawler.urls import web_url, without_tracking
from processing.reasons import Refusal

MAX_PICTURES = 500
_NEAR, _FAR = 10, 50  # Words on either side.
_WIKI_FILE_PAGE = re.compile(r"[/=][^/:=]+:([^/|]+\.\w{3,4})$")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u3040-\u30ff\u3400-\u9fff]+")


@dataclass
class _Picture:
    variants: list[Variant]
    place: int | None  # In the visible text, by character.
    text: dict[str, str] = field(default_factory=dict)


def find_pictures(root: Element, base: URL) -> list[dict[str, object]]:
    """In document order, after the picture that the page names as its own."""
    pictures: list[_Picture] = []
    parts: list[str] = []
    length = 0
    for item in walk(root):
        if isinstance(item, str):
            parts.append(item)
            length += len(item)
        elif len(pictures) < 4 * MAX_PICTURES and (picture := _picture_at(item, base, length)):
            pictures.append(picture)

    words = [match for match in _WORD.finditer("".join(parts)) if re.search(r"\w", match[0])]
    starts = [match.start() for match in words]

    def between(first: int, last: int) -> list[str]:
        return [match[0][:50] for match in words[max(first, 0) : max(last, 0)]]

    found: list[dict[str, object]] = []
    for picture in _merged(pictures)[:MAX_PICTURES]:
        if picture.place is not None:
            at = bisect_left(starts, picture.place)
            picture.text["context10"] = " ".join(between(at - _NEAR, at + _NEAR))
            picture.text["contextR"] = " ".join(
                between(at - _FAR, at - _NEAR) + between(at + _NEAR, at + _FAR)
            )
        found.append(
            {
                "source": picture.variants[0].address,
                "identities": sorted({identity(variant.address) for variant in picture.variants}),
                **{key: value[:2000] for key, value in picture.text.items() if value},
            }
        )
    return found


def _picture_at(element: Element, base: URL, place: int) -> _Picture | None:
    if element.tag in ("img", "amp-img"):
        return _from_image(element, base, place)
    if element.tag == "a" and element.find(".//img") is None:
        full_size = _linked_image(element, base)
        return _Picture([full_size], place, {"alt": text_of(element)}) if full_size else None
    if element.tag == "meta":
        key = (element.get("property") or element.get("name") or "").lower()
        # Twitter's card is another crop of the same picture, where there are both.
        if key in ("og:image", "og:image:url") or (
            key in ("twitter:image", "twitter:image:src")
            and not element.xpath("../meta[@property='og:image']")
        ):
            address = element.get("content", "")
            variants = _usable([Variant(address, width_in(address))], base)
            return _Picture(variants, None) if variants else None
    return None


def _from_image(image: Element, base: URL, place: int) -> _Picture | None:
    variants = _usable(list(variants_of(image)), base)
    link = next(image.iterancestors("a"), None)
    full_size = None if link is None else _linked_image(link, base)
    if not variants or is_classed_as_decoration(image):
        return _Picture([full_size], place) if full_size else None
    best = best_variant(variants)
    if full_size and (best.width or 0) < GOOD_WIDTH:
        best = full_size
    elif is_too_small(image, best):
        return None
    text = {"alt": image.get("alt", "").strip(), "image_title": image.get("title", "").strip()}
    text["caption"] = _caption(image)
    if link is not None and (file := _WIKI_FILE_PAGE.search(unquote(link.get("href", "")))):
        text["file"] = file[1].replace("_", " ")
    return _Picture([best, *variants, *([full_size] if full_size else [])], place, text)


def _usable(variants: list[Variant], base: URL) -> list[Variant]:
    """With absolute addresses, and without decorations, stand-ins and unfilled templates."""
    usable = []
    for variant in variants:
        with suppress(Refusal):
            url = web_url(variant.address, base)
            is_blank = not variant.address.strip() or variant.address.startswith("#")
            if not (is_decoration(url) or is_blank or re.search(r"[{<]", variant.address)):
                usable.append(variant._replace(address=without_tracking(str(url))))
    return usable


def _linked_image(link: Element, base: URL) -> Variant | None:
    path = unquote(link.get("href", "").partition("?")[0].partition("#")[0])
    # A wiki's page about a file ends like the file.
    if not IMAGE_FILE.search(path) or _WIKI_FILE_PAGE.search(path):
        return None
    return next(iter(_usable([Variant(link.get("href"), None)], base)), None)


def _caption(image: Element) -> str:
    """The caption of the nearest box that holds this picture and no other."""
    for _, box in zip(range(5), image.iterancestors(), strict=False):
        if box.tag == "body" or (box.tag != "figure" and box.xpath("boolean((.//img)[3])")):
            break
        captions = box.xpath("(.//figcaption | ./*[contains(@class, 'caption')][not(.//img)])[1]")
        if captions:
            return text_of(captions[0])
        if box.tag == "figure":
            break
    return ""


def _merged(pictures: list[_Picture]) -> list[_Picture]:
    """One entry for a picture that appears as a lazy image, in `<noscript>` and in `og:image`."""
    merged: list[_Picture] = []
    by_identity: dict[str, _Picture] = {}
    for picture in pictures:
        identities = [identity(variant.address) for variant in picture.variants]
        first = next((by_identity[key] for key in identities if key in by_identity), picture)
        if first is picture:
            merged.append(picture)
        else:
            # Of equals the later wins: a sharing card comes first, and is often cropped.
            if _fitness(picture.variants[0]) >= _fitness(first.variants[0]):
                first.variants = picture.variants + first.variants
            else:
                first.variants += picture.variants
            del first.variants[50:]
            first.place = picture.place if first.place is None else first.place
            first.text = picture.text | {key: text for key, text in first.text.items() if text}
        by_identity.update(dict.fromkeys(identities, first))
    return merged


def _fitness(variant: Variant) -> float:
    return min(variant.width or GOOD_WIDTH - 1, GOOD_WIDTH)
