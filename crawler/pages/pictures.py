"""Find each picture on a page once, at a suitable size, with its text features."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from yarl import URL

from crawler.pages.decorations import (
    IMAGE_FILE,
    hint_in_class,
    hint_in_url,
    is_never_a_picture,
    is_stated_large,
    is_too_small,
)
from crawler.pages.linked_data import linked_data_pictures
from crawler.pages.variants import (
    GOOD_WIDTH,
    Variant,
    background_of,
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
    variants: list[Variant]  # The one to download comes first.
    place: int | None  # In the visible text, by character.
    text: dict[str, str] = field(default_factory=dict)
    hint: str | None = None  # The word that suggests a decoration, unless its size outranks it.
    # What a lazy image shows at first. Several pictures may share it, so it merges none.
    placeholder: str | None = None


def find_pictures(root: Element, base: URL) -> list[dict[str, object]]:
    """A page's pictures in document order, each with its `source` and text features.

    `identities` tell it at any size. A picture with a `hint` is probably a decoration.
    """
    # A wiki's sharing card and JSON-LD repeat its lead picture, as an original without credits.
    is_wiki = root.xpath("boolean(//meta[@name='generator'][starts-with(@content, 'MediaWiki')])")
    pictures: list[_Picture] = []
    parts: list[str] = []
    length = 0
    for item in walk(root):
        if isinstance(item, str):
            parts.append(item)
            length += len(item)
        elif len(pictures) < 4 * MAX_PICTURES and not (is_wiki and item.tag in ("meta", "script")):
            pictures += _pictures_at(item, base, length)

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
        addresses = [picture.placeholder, *(variant.address for variant in picture.variants)]
        texts = picture.text | {"hint": picture.hint}
        found.append(
            {
                "source": picture.variants[0].address,
                "identities": sorted({identity(address) for address in addresses if address}),
                **{key: value[:2000] for key, value in texts.items() if value},
            }
        )
    return found


def _pictures_at(element: Element, base: URL, place: int) -> Iterator[_Picture]:
    if element.tag in ("img", "amp-img"):
        yield from _from_image(element, base, place)
    elif element.tag == "meta":
        yield from _from_sharing_card(element, base)
    elif element.tag == "script":
        if element.get("type", "").strip().lower() == "application/ld+json":
            for variant, text in linked_data_pictures(element.text or ""):
                for usable in _usable([variant], base):
                    yield _Picture([usable], None, text, _hint(element, usable))
    elif (
        element.tag == "a"
        and element.find(".//img") is None
        and (full_size := _linked_image(element, base))
    ):
        yield _Picture([full_size], place, {"alt": text_of(element)}, _hint(element, full_size))
    elif background := background_of(element):
        label = element.get("aria-label", "").strip()
        text = {"alt": label, "image_title": element.get("title", "").strip()}
        for usable in _usable([background], base):
            if not is_too_small(element, usable):
                yield _Picture([usable], place, text, _hint(element, usable))


def _from_sharing_card(meta: Element, base: URL) -> Iterator[_Picture]:
    key = (meta.get("property") or meta.get("name") or "").lower()
    # Twitter's card is another crop of the same picture, where there are both.
    if key in ("og:image", "og:image:url") or (
        key in ("twitter:image", "twitter:image:src")
        and not meta.xpath("../meta[@property='og:image']")
    ):
        address = meta.get("content", "")
        for variant in _usable([Variant(address, width_in(address))], base):
            yield _Picture([variant], None, hint=_hint(meta, variant))


def _from_image(image: Element, base: URL, place: int) -> Iterator[_Picture]:
    variants = _usable(list(variants_of(image)), base)
    placeholder = None
    if any(variant.is_lazy for variant in variants) and not variants[-1].is_lazy:
        placeholder = variants.pop().address
    unhinted = [variant for variant in variants if not hint_in_url(URL(variant.address))]
    variants = unhinted or variants
    link = next(image.iterancestors("a"), None)
    full_size = None if link is None else _linked_image(link, base)
    best = best_variant(variants) if variants else None
    hint = best and _hint(image, best)
    if full_size and (best is None or hint or (best.width or 0) < GOOD_WIDTH):
        # Several links may share one magnifier icon, which must not merge their pictures.
        variants = [] if hint else variants
        best, hint = full_size, hint_in_url(URL(full_size.address))
        hint = None if is_stated_large(image, best) else hint
    elif best is None or is_too_small(image, best):
        return
    text = {"alt": image.get("alt", "").strip(), "image_title": image.get("title", "").strip()}
    text["caption"] = _caption(image)
    if link is not None and (file := _WIKI_FILE_PAGE.search(unquote(link.get("href", "")))):
        text["file"] = file[1].replace("_", " ")
    variants = [best, *variants, *([full_size] if full_size else [])]
    yield _Picture(variants, place, text, hint, placeholder)


def _hint(element: Element, variant: Variant) -> str | None:
    if is_stated_large(element, variant):
        return None
    return hint_in_url(URL(variant.address)) or hint_in_class(element)


def _usable(variants: list[Variant], base: URL) -> list[Variant]:
    """The variants with absolute addresses, less spacers, trackers and unfilled templates."""
    usable = []
    for variant in variants:
        with suppress(Refusal):
            url = web_url(variant.address, base)
            is_blank = not variant.address.strip() or variant.address.startswith("#")
            if not (is_never_a_picture(url) or is_blank or re.search(r"[{<]", variant.address)):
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
            first.hint = first.hint and picture.hint
            first.place = picture.place if first.place is None else first.place
            first.text = picture.text | {key: text for key, text in first.text.items() if text}
        by_identity.update(dict.fromkeys(identities, first))
    return merged


def _fitness(variant: Variant) -> float:
    return min(variant.width or GOOD_WIDTH - 1, GOOD_WIDTH)
