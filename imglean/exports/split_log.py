"""The run's record of the splits that exports have given, so that they stay as the run grows.

There is one append-only log for each set of shares. A file is created only if it is absent, so an
export needs no lease, and two exports at once cannot give one image two splits.
"""

from dataclasses import dataclass, field
from itertools import count

import orjson

from cluster.errors import DamageError
from cluster.run.removals import Removals
from cluster.store import Store
from cluster.store.tables import read_table
from imglean.exports.options import Shares

# Format 1 recorded no splits. Its row files are told by this column, which all later ones have.
_ADDED_AFTER_FORMAT_1 = "final_url"


def shares_key(shares: Shares) -> str:
    return "-".join(f"{100 * share:.6g}" for share in shares)


@dataclass
class SplitLog:
    store: Store
    shares: Shares | str  # Or their `shares_key`.
    splits: dict[str, str] = field(default_factory=dict)  # By short id, of an image or a group.
    was_reset: bool = False
    _length: int = 0

    def refresh(self) -> None:
        """Read the files that were appended since the last call."""
        for number in count(self._length + 1):
            key = self._key(number)
            try:
                record = orjson.loads(self.store.read(key))
            except KeyError:
                return
            except orjson.JSONDecodeError as error:
                raise DamageError(self.store.location, key, "is damaged") from error
            if record["resets"]:
                self.splits, self.was_reset = {}, True
            self.splits |= record["splits"]
            self._length = number

    def append(self, splits: dict[str, str], *, resets: bool) -> bool:
        """Record what is new in `splits`. False if another export has appended meanwhile."""
        if not resets:
            splits = {key: split for key, split in splits.items() if self.splits.get(key) != split}
        record = orjson.dumps({"resets": resets, "splits": splits})
        return not splits or self.store.create(self._key(self._length + 1), record)

    def _key(self, number: int) -> str:
        folder = self.shares if isinstance(self.shares, str) else shares_key(self.shares)
        return f"splits/{folder}/{number:08}.json"


def merge_split_logs(store: Store, other: Store) -> None:
    """Take over the splits that another run's exports gave, for images that have none here."""
    removals = Removals.read(store)
    for shares in sorted({key.split("/")[1] for key in other.list("splits")}):
        own, theirs = SplitLog(store, shares), SplitLog(other, shares)
        theirs.refresh()
        splits = {key: split for key, split in theirs.splits.items() if not removals.has_id(key)}
        own.refresh()
        while not own.append(splits | own.splits, resets=False):
            own.refresh()


def format_1_ids(store: Store) -> set[str]:
    """The images that entered the run in format 1, when a split followed from a digest alone."""
    ids: set[str] = set()
    for key in store.list("rows"):
        table = read_table(store, key, ["id", _ADDED_AFTER_FORMAT_1])
        if _ADDED_AFTER_FORMAT_1 in table.column_names:
            break
        ids.update(table["id"].drop_null().to_pylist())
    return ids
