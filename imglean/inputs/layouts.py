"""Read names and splits from the folders that a dataset's pictures lie in."""

import re
from collections.abc import Collection
from typing import NamedTuple

Folders = tuple[str, ...]  # From the dataset's root down to a picture.

_SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("val", "valid", "validation", "dev", "eval", "evaluation"),
    "test": ("test", "testing"),
}
_SPLITS = {word: split for split, words in _SPELLINGS.items() for word in words}
# As in Training, val2017, test_set and seg_train.
_SPLIT_FOLDER = re.compile(
    rf"(?P<prefix>.+[ _-])?(?P<word>{'|'.join(_SPLITS)})(?:[ _-]?(?:set|data|images?|imgs?|\d+))*"
)
NOT_NAMES = {"images", "image", "imgs", "img", "jpegimages", "data", "dataset", "_unnamed"}


class Place(NamedTuple):
    name: str | None
    split: str | None
    below: Folders  # The folders under the name's.


def split_named(text: str) -> str | None:
    """Return `train`, `validation` or `test` for any of their usual spellings, or else None."""
    match = _SPLIT_FOLDER.fullmatch(text.strip().lower())
    return _SPLITS[match["word"]] if match and not match["prefix"] else None


def split_within(file_name: str) -> str | None:
    """Find the one split in a file name such as `train-00000-of-00004.parquet`."""
    found = {_SPLITS.get(word) for word in re.findall("[a-z]+", file_name.lower())} - {None}
    return found.pop() if len(found) == 1 else None


def places_of(paths: Collection[Folders], *, may_be_wrapped: bool = False) -> dict[Folders, Place]:
    """Interpret the folders of all of a dataset's pictures. The first that is no split is a name.

    Splits may lie above or below the names. `may_be_wrapped` is for archives, which usually hold
    one outer folder that is no name.
    """
    paths, shared = set(paths), _shared_depth(paths)
    for start in range(shared + 1):
        inner = {path[start:] for path in paths}
        if splits := _split_folders(inner):
            is_one_name = start and all(len(path) == 1 for path in inner)
            start -= bool(is_one_name)
            return {path: _place(path[start:], splits, bool(is_one_name)) for path in paths}
    start = 0
    while may_be_wrapped and start < shared and any(len(path) > start + 1 for path in paths):
        start += 1
    inner = {path[start:] for path in paths}
    splits = _split_folders({path[1:] for path in inner})
    if len(set(splits.values())) > 1 and all(path[1] in splits for path in inner if path[1:]):
        return {path: _place(path[start:], splits, 1) for path in paths}
    return {path: _place(path[start:], {}, 0) for path in paths}


def _place(path: Folders, splits: dict[str, str], level: int) -> Place:
    split = splits.get(path[level]) if len(path) > level else None
    if split:
        is_repeated = len(path) > 2 and path[0] == path[1]  # As unzipping leaves it.
        rest = (*path[:level], *path[level + 1 + is_repeated :])
        path = tuple(folder for folder in rest if folder.lower() not in NOT_NAMES)
    return Place(path[0] if path else None, split, path[1:])


def _shared_depth(paths: Collection[Folders]) -> int:
    """Count the leading folders that all paths share."""
    levels = [len(set(level)) == 1 for level in zip(*paths, strict=False)]
    return [*levels, False].index(False)


def _split_folders(paths: Collection[Folders]) -> dict[str, str]:
    """Return the split of each first folder that is one. Among cat/ and dog/, train/ is a name."""
    firsts = {path[0] for path in paths if path}
    matches = {
        first: match for first in firsts if (match := _SPLIT_FOLDER.fullmatch(first.lower()))
    }
    if len({match["prefix"] for match in matches.values()}) > 1 or len(matches) == 1:
        matches = {first: match for first, match in matches.items() if not match["prefix"]}
    splits = {first: _SPLITS[match["word"]] for first, match in matches.items()}
    are_all, are_several = splits.keys() == firsts, len(set(splits.values())) > 1
    hold_names = any(len(path) > 1 and path[0] in splits for path in paths)
    are_most = 2 * len(splits) > len(firsts)
    is_divided = (are_several and (are_most or hold_names)) or (are_all and hold_names)
    return splits if is_divided else {}
