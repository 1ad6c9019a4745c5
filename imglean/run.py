"""A run, and everything that can be done to one. The command line is a thin layer over this."""

from imglean.api.auditing import AuditingMethods
from imglean.api.changing import ChangingMethods
from imglean.api.crawling import CrawlingMethods
from imglean.api.exporting import ExportingMethods
from imglean.api.recognition import RecognitionMethods
from imglean.api.reviewing import ReviewingMethods
from imglean.api.searching import SearchingMethods


class Run(
    CrawlingMethods,
    AuditingMethods,
    ChangingMethods,
    SearchingMethods,
    ReviewingMethods,
    ExportingMethods,
    RecognitionMethods,
):
    """A folder or `s3://` prefix that holds images and all that is known of them.

    `settings` are nested or dotted keys, and override those kept in the run. `cluster` is the
    address of a Ray cluster to work on.
    """
