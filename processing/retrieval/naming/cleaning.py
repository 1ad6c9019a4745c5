"""Cut captions into runs of words, without what cannot be part of a title."""

import html
import re
from dataclasses import dataclass

from processing.text.words import words

_MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|https?://\S+|www\.\S+|^\s*(File|Image):", re.IGNORECASE)
_EXTENSION = re.compile(r"\.(jpe?g|png|tiff?|gif|webp|heic)\b", re.IGNORECASE)
_CAMERA_FILE = re.compile(
    r"(?<![^\W_])_?(?:(?:DSC[NF]?|IMGP?|_?MG|PXL|PICT|GOPR|DJI|CIMG|SAM|DCP)[ _-]?\d{3,}"
    r"|P\d{6,})[\d_-]*",
    re.IGNORECASE,
)
_DATE = re.compile(r"\b(?:c\. ?)?(?:1[0-9]|20)\d\d(?:[-\u2013/]\d{1,4})*\b")
_BREAK = re.compile(
    r"""[,;:!?()\[\]{}|/@#<>*~"\u201c\u201d\u00ab\u00bb\u2013\u2014\n]|\s-+\s|--+"""
    r"|(?<!\bSt)(?<!\bNo)(?<!\bMr)(?<!\bDr)(?<!\b[A-Z])\.(?!\w)|(?<!\w)['\u2018]|['\u2019](?!\w)"
)
_TOKEN = re.compile(r"[^\W_](?:[\w'\u2019.-]*[\w.])?|&")
_MAX_LENGTH = 600


@dataclass(frozen=True)
class Token:
    text: str
    key: str  # The same for all spellings.


def is_noisy(text: str, creator: str | None) -> bool:
    """Whether a text holds markup, a file name or the creator's surname."""
    is_credited = creator and set(words(creator)[-1:]) & set(words(text))
    return bool(is_credited) or any(
        pattern.search(text) for pattern in (_MARKUP, _CAMERA_FILE, _EXTENSION)
    )


def word_runs(text: str, creator: str | None = None) -> list[list[Token]]:
    """Split a caption at punctuation, markup, dates, file names and the creator's name."""
    text = _MARKUP.sub("|", html.unescape(text[: 4 * _MAX_LENGTH]))[:_MAX_LENGTH]
    for pattern in (_EXTENSION, _CAMERA_FILE):
        text = pattern.sub("|", text)
    text = _DATE.sub("|", text.replace("_", " "))
    runs = []
    for piece in _BREAK.split(text):
        tokens = [Token(word, " ".join(words(word)) or "and") for word in _TOKEN.findall(piece)]
        runs += _without(tokens, words(creator or ""))
    return [run for run in runs if run]


def _without(tokens: list[Token], name: list[str]) -> list[list[Token]]:
    """Split the tokens where a person's name stands.

    A first name is cut only beside the surname, since "David" may be the work of a David.
    """
    keys = [token.key.removesuffix(" s").split() for token in tokens]
    is_name = [bool(name) and name[-1] in key for key in keys]
    initials = {word[0] for word in name}
    for at in reversed(range(len(tokens) - 1)):
        is_name[at] |= is_name[at + 1] and set(keys[at]) <= {*name, *initials}
    for at in range(1, len(tokens)):  # As in "Moore Henry".
        is_name[at] |= is_name[at - 1] and set(keys[at]) <= set(name)
    is_name = [
        is_cut or (key == ["by"] and later)
        for is_cut, key, later in zip(is_name, keys, [*is_name[1:], False], strict=False)
    ]
    runs: list[list[Token]] = [[]]
    for token, is_cut in zip(tokens, is_name, strict=True):
        if is_cut:
            runs.append([])
        else:
            runs[-1].append(token)
    return runs
