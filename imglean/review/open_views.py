"""The snapshots and listings that the server holds open for its pages."""

import secrets
import threading
from collections.abc import Sequence

import numpy as np

from cluster.errors import InputError
from cluster.store import Store
from imglean.dataset.labels import Picture
from imglean.review.labelling import LabelCache
from imglean.review.listing import Group, Listing
from imglean.review.recent import Recent
from imglean.review.run_state import results_version
from imglean.review.snapshot import Scope, Snapshot

# In rows, each of which takes up to 3 kB. A listing keeps its snapshot in memory too.
_SNAPSHOT_ROWS, _LISTING_ROWS, _LEAST_WEIGHT = 300_000, 600_000, 10_000


class ListingGoneError(InputError):
    """The page must open its view again."""


class OpenViews:
    def __init__(self, store: Store, labels: LabelCache) -> None:
        self._store, self._labels, self._loading = store, labels, threading.Lock()
        self._snapshots = Recent[Snapshot](_SNAPSHOT_ROWS, _weight)
        self._listings = Recent[Listing](_LISTING_ROWS, lambda listing: _weight(listing.snapshot))

    def snapshot(self, scope: Scope) -> Snapshot:
        """Give the present rows of some names, which are read again only if they have changed."""
        version = results_version(self._store, scope, self._labels.latest().stored)
        with self._loading:
            known = self._snapshots.get(version)
            return known or self._snapshots.put(version, Snapshot(self._store, scope, version))

    def grouped(self, groups: Sequence[Group]) -> Listing:
        """List groups of pictures from any names, without those that the run no longer has."""
        pictures = [picture for group in groups for picture in group.pictures]
        self._labels.refreshed()
        snapshot = self.snapshot({name for name, _ in pictures})
        found, order, headings = iter(snapshot.find(pictures)), [], []
        for group in groups:
            if rows := [row for _ in group.pictures if (row := next(found)) is not None]:
                order += rows
                headings.append({"title": group.title, "count": len(rows)})
        return Listing(snapshot, np.array(order, np.int64), headings)

    def add(self, listing: Listing) -> str:
        self._listings.put(key := secrets.token_hex(8), listing)
        return key

    def listing(self, key: str) -> Listing:
        if (listing := self._listings.get(key)) is None:
            raise ListingGoneError("This view is no longer open on the server.")
        return listing

    def check_known(self, pictures: Sequence[Picture]) -> None:
        """Raise `InputError` unless the run has all of these pictures."""
        for snapshot in self._snapshots.newest_first():
            if None not in snapshot.find(pictures):
                return
        if None in self.snapshot({name for name, _ in pictures}).find(pictures):
            raise InputError("The run no longer has this picture under this name.")


def _weight(snapshot: Snapshot) -> int:
    return max(len(snapshot.table), _LEAST_WEIGHT)
