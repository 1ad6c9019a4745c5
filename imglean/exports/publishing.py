"""Make an export's rows fit to publish: nothing private in them, and a link to each licence."""

import os
import re

import pyarrow as pa

from cluster.run.rows import Row
from crawler.licences import with_known_licence

_COLUMNS = ("source", "page_url", "licence", "licence_url", "copies", "lat", "lon")
_AT_ONCE = 10_000  # Rows.
# A run may have been made under another account than the one that exports it.
_USUAL_HOMES = r"/(?:home|Users)/[^/]+|/root|[A-Za-z]:\\Users\\[^\\]+"
_URL_LOGIN = re.compile(r"^(https?://)[^/?#]*@", re.IGNORECASE)


def for_publication(table: pa.Table, *, keep_positions: bool) -> pa.Table:
    """Rewrite the rows' sources, licences and positions, and drop the column `position`.

    A `lat` and `lon` that equal `position` came from EXIF, and are cleared unless `keep_positions`.
    """
    own_home = os.path.expanduser("~")  # noqa: PTH111 (Path.home fails where there is none.)
    homes = [re.escape(path) for path in (own_home, os.path.realpath(own_home))]
    home = re.compile(rf"^(?:{'|'.join(homes)}|{_USUAL_HOMES})(?=[/\\])")
    pieces = (table.slice(start, _AT_ONCE) for start in range(0, max(len(table), 1), _AT_ONCE))
    return pa.concat_tables(_rewritten(piece, home, keep_positions) for piece in pieces)


def _rewritten(table: pa.Table, home: re.Pattern[str], keep_positions: bool) -> pa.Table:
    rows = [_credit(row, home) for row in table.select([*_COLUMNS, "position"]).to_pylist()]
    for row in rows:
        row["copies"] = row["copies"] and [_credit(copy, home) for copy in row["copies"]]
        if not keep_positions and [row["lat"], row["lon"]] == row["position"]:
            row["lat"] = row["lon"] = None
    for name in _COLUMNS:
        field = table.field(name)
        values = pa.array([row[name] for row in rows], field.type)
        table = table.set_column(table.column_names.index(name), field, values)
    return table.drop_columns("position")


def _credit(row: Row, home: re.Pattern[str]) -> Row:
    known = with_known_licence(row)
    return row | {
        "source": _URL_LOGIN.sub(r"\1", home.sub("~", row["source"])),
        "page_url": row["page_url"] and _URL_LOGIN.sub(r"\1", row["page_url"]),
        "licence": row["licence"] or known["licence"],
        "licence_url": row["licence_url"] or known["licence_url"],
    }
