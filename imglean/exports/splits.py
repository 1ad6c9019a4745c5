"""Give each exported image its split.

Copies always share one. In order of precedence, a group of copies takes the split that it came
with from a dataset, the one that an earlier export gave it, or a new, stratified one.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from cluster.errors import InputError, StoreError
from cluster.progress import Progress
from cluster.run.rows import Row
from cluster.store import Store
from imglean.dataset.columns import updated
from imglean.dataset.results import name_tables
from imglean.dataset.splits import protection_of
from imglean.exports.options import ID_LENGTH, Options, Shares
from imglean.exports.split_log import SplitLog, format_1_ids, shares_key
from imglean.exports.stratification import hashed_split, stratify
from imglean.paths import safe_key

Remembered = dict[str, dict[str, str]]  # By `shares_key`, and then by short id.


def group_of(row: Row) -> str:
    return str(row["copy_group"] or row["id"])


@dataclass
class CopyGroups:
    """All of a run's groups of copies, dropped members included."""

    members: dict[str, set[str]] = field(default_factory=dict)  # Besides the group's own id.
    given: dict[str, str] = field(default_factory=dict)  # The split that a group came with.

    @classmethod
    def read(cls, run: Store, min_score: float | None) -> "CopyGroups":
        groups, columns = cls(), ["id", "copy_group", "status", "split"]
        claims: dict[str, tuple[bool, int, str]] = {}
        for table in name_tables(run, columns, None, min_score):
            matters = (pc.field("copy_group") != pc.field("id")) | pc.field("split").is_valid()
            for row in (
                table.filter(pc.field("id").is_valid() & matters).select(columns).to_pylist()
            ):
                if (group := group_of(row)) != row["id"]:
                    groups.members.setdefault(group, set()).add(row["id"])
                if split := row.get("split"):
                    # Where copies came in different splits, the most protected one keeps its copy.
                    claim = row["status"] == "kept", protection_of(split), split
                    claims[group] = max(claim, claims.get(group, claim))
        groups.given = {group: split for group, (*_, split) in claims.items()}
        return groups

    def would_leak(self, row: Row) -> bool:
        """Whether the row came in one split, and a copy of it is kept in a more protected one."""
        return bool(row.get("split")) and row["split"] != self.given.get(
            group_of(row), row["split"]
        )


def with_splits(
    run: Store,
    table: pa.Table,
    groups: CopyGroups,
    options: Options,
    remembered: Remembered,
    progress: Progress,
) -> tuple[pa.Table, Remembered]:
    """The table with a column `split`, which is null if there are none, and what was drawn.

    `remembered` is what an earlier export to the same place drew. It stands in for the run's own
    record where the run could not be written.
    """
    if not (options.split or groups.given):
        return updated(table, split=None), {}
    rows = table.select(["name", "id", "copy_group"]).to_pylist()
    if options.split and set(groups.given.values()) == {"train"}:
        groups = replace(groups, given={})  # Undivided datasets are published as one `train`.
    splits, drawn = groups.given, {}
    free = [row for row in rows if group_of(row) not in splits]
    if options.split and free:
        if any(row["copy_group"] is None for row in free):
            raise InputError(
                "Splits need to know which images are copies. Run `imglean process` first."
            )
        key = shares_key(options.split)
        earlier = remembered.get(key, {})
        splits = _draw(run, rows, groups, options.split, earlier, options.resplit, progress)
        drawn = {key: _by_short_id(free, splits)}
    rest = "train" if len(free) < len(rows) else None
    folders = {split: safe_key(split) for split in set(splits.values())}
    column = [folders.get(splits.get(group_of(row), ""), rest) for row in rows]
    table = table.drop_columns("split")
    return table.append_column("split", pa.array(column, pa.string())), drawn


def incomplete_names(table: pa.Table, wanted: set[str]) -> dict[str | None, list[str]]:
    """The names that lack one of the `wanted` splits, or one that another name has."""
    present = defaultdict(set)
    for row in table.group_by(["name", "split"], use_threads=False).aggregate([]).to_pylist():
        present[row["name"]].add(row["split"])
    wanted = wanted.union(*present.values())
    return {name: sorted(wanted - own) for name, own in present.items() if wanted - own}


def _draw(
    run: Store,
    rows: list[Row],
    groups: CopyGroups,
    shares: Shares,
    remembered: dict[str, str],
    resets: bool,
    progress: Progress,
) -> dict[str, str]:
    """The split of each of the rows' groups. New ones are recorded in the run, if it allows."""
    by_name = defaultdict(set)
    for row in rows:
        by_name[row["name"]].add(group_of(row))
    free = [row for row in rows if group_of(row) not in groups.given]
    log, old_ids = SplitLog(run, shares), format_1_ids(run)
    while True:
        log.refresh()
        recorded = {} if resets else remembered | log.splits
        hashed = set() if resets or log.was_reset else old_ids
        fixed = {}
        for group in {group_of(row) for row in free}:
            # A group is named after its oldest member, whose split holds if two groups merge.
            for member in (group, *sorted(groups.members.get(group, ()))):
                split = recorded.get(member[:ID_LENGTH])
                if split or member in hashed:
                    fixed[group] = split or hashed_split(member, shares)
                    break
        splits = stratify(by_name, shares, fixed | groups.given)
        assigned = _by_short_id(free, splits)
        try:
            if log.append(assigned, resets=resets):
                break
        except StoreError as error:
            progress.note(
                f"The splits could not be recorded in the run. {error} If the run grows, they "
                "stay only in an export that you refresh with --update."
            )
            break
    short_ids = {row["id"][:ID_LENGTH] for row in free}
    if moved := sum(recorded.get(key, assigned[key]) != assigned[key] for key in short_ids):
        progress.note(f"{moved:,} of the images moved to the split of a newly found copy.")
    return splits


def _by_short_id(rows: list[Row], splits: dict[str, str]) -> dict[str, str]:
    """Both the image and its group are listed, since either may change as copies are found."""
    return {
        key[:ID_LENGTH]: splits[group_of(row)] for row in rows for key in (row["id"], group_of(row))
    }
