"""Move pictures to another name, and take such moves back."""

from bisect import bisect_left
from collections.abc import Collection, Iterable

from cluster.errors import InputError
from cluster.store import Store
from imglean.dataset.labels import Labels, Verdict, append_labels
from imglean.dataset.results import unlabelled_tables
from imglean.inputs.names import checked_names

_SHORTEST_ID = 8  # Digits.


def move_pictures(store: Store, name: str | None, ids: list[str], target: str | None) -> None:
    """Check a move and store it as labels. With no `target`, take the pictures' moves back."""
    verdicts = _undoing(store, name, ids) if target is None else _moving(store, name, ids, target)
    if verdicts:
        append_labels(store, verdicts)


def full_ids(given: Iterable[str], known: Collection[str], owner: str) -> list[str]:
    """Complete ids from their first digits, as in exported file names. Raises `InputError`."""
    ordered, found = sorted(known), []
    for text in given:
        start = bisect_left(ordered, prefix := str(text).strip().lower())
        matches = [image for image in ordered[start : start + 2] if image.startswith(prefix)]
        if len(prefix) < _SHORTEST_ID or len(matches) > 1:
            raise InputError(f"{text!r} is too short for an id. Give more of its digits.")
        if not matches:
            raise InputError(f"{owner} has no image with the id {text!r}.")
        found += matches
    return list(dict.fromkeys(found))


def _moving(store: Store, name: str | None, ids: list[str], target: str) -> list[Verdict]:
    if (target := checked_names([target])[0].text) == name:
        raise InputError(f"The images have the name {name!r} already.")
    is_stored = {
        row["id"]: not row["discarded"]
        for table in unlabelled_tables(store, [], [name])
        for row in table.select(["id", "status", "discarded"]).to_pylist()
        if row["status"] != "failed"
    }
    ids = full_ids(ids, is_stored, f"The name {name!r}")
    if discarded := [image for image in ids if not is_stored[image]]:
        raise InputError(f"`compact --dropped` has given up the bytes of {discarded[0]}.")
    return [(name, image, target) for image in ids]


def _undoing(store: Store, name: str | None, ids: list[str]) -> list[Verdict]:
    """Undo each picture's move out of `name`, or else its moves into it."""
    moves = {key: to for key, to in Labels.read(store).given.items() if isinstance(to, str)}
    origins: dict[str, list[str | None]] = {}
    for (origin, image), target in moves.items():
        if origin == name or (target == name and (name, image) not in moves):
            origins.setdefault(image, []).append(origin)
    ids = full_ids(ids, origins, f"The list of moves to and from {name!r}")
    return [(origin, image, None) for image in ids for origin in origins[image]]
