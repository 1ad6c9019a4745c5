"""From object names to ranked, credited web images and prototype shapes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from imglean.installation import check_siblings

check_siblings()

if TYPE_CHECKING:
    from cluster.errors import DamageError, ImgleanError, InputError
    from cluster.progress import Progress
    from crawler.keywords.names import Name
    from imglean.api.auditing import audit_dataset
    from imglean.audit.findings import Audit, Finding
    from imglean.dataset.status import Status
    from imglean.doctor import Check
    from imglean.maintenance.findings import Verification
    from imglean.run import Run
    from imglean.shapes.classifying import classify_shapes, train_shapes
    from imglean.shapes.estimator import ShapeClassifier
    from imglean.shapes.outlining import outline

__all__ = [
    "Audit",
    "Check",
    "DamageError",
    "Finding",
    "ImgleanError",
    "InputError",
    "Name",
    "Progress",
    "Run",
    "ShapeClassifier",
    "Status",
    "Verification",
    "audit_dataset",
    "classify_shapes",
    "outline",
    "train_shapes",
]

_HOMES = {
    "audit_dataset": "imglean.api.auditing",
    "Audit": "imglean.audit.findings",
    "Finding": "imglean.audit.findings",
    "Verification": "imglean.maintenance.findings",
    "DamageError": "cluster.errors",
    "Check": "imglean.doctor",
    "ImgleanError": "cluster.errors",
    "InputError": "cluster.errors",
    "Progress": "cluster.progress",
    "Name": "crawler.keywords.names",
    "Run": "imglean.run",
    "classify_shapes": "imglean.shapes.classifying",
    "train_shapes": "imglean.shapes.classifying",
    "ShapeClassifier": "imglean.shapes.estimator",
    "outline": "imglean.shapes.outlining",
    "Status": "imglean.dataset.status",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    """Import on first use, which keeps `imglean --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'imglean' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
