"""The tuned numbers of the shape classifier."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FragmentParameters:
    """Chosen for accuracy on the first 35 classes of MPEG-7 and the first five objects of each
    class of ETH-80. A stored model holds no copy of them, so a change needs a new model format."""

    vertices: int = 20  # That discrete contour evolution keeps.
    ring_edges: tuple[float, ...] = (0.25, 0.5, 1, 2)  # In root mean square radii of a fragment.
    closing_diameter: int = 15  # Pixels, for a shape of 100 x 100 pixels in area.
    affine_power: float = 0.4  # Of the covariance. Half would make a shape as wide as it is long.
    coding_ridge: float = 0.01  # As a share of the trace of the neighbours' covariance.
    length_edges: tuple[float, ...] = (0.1, 0.25, 0.5)  # Shares of the outline.
    short_fragment: float = 0.2  # Likewise.
    directions: int = 8
    # The weights of the pooled parts. Their squares sum to 1.
    fixed_weight: float = 0.5  # Of the cells by length, and of the soft assignment.
    short_weight: float = 0.55
    long_weight: float = 0.445
    rotations: int = 12  # At which a shape is tried, unless it scores well as it is.
    sure_score: float = 0.62


@dataclass(frozen=True)
class TrainingParameters:
    """Chosen on the same shapes. Only training reads them, so they can change freely."""

    words: int = 2000
    dimensions: int = 56  # Principal components of the shape contexts.
    whitening: float = 0.35  # Half would be full whitening.
    samples_for_each_word: int = 30
    ridge: float = 0.02
    bias: float = 0.1
    # The rotation penalty rises linearly with the score that rotating gives to wrong classes.
    confusions: tuple[float, float] = (0.3, 0.45)
    rotation_penalties: tuple[float, float] = (0.05, 0.35)
    # The rest were chosen on generated leaves too, with five examples of each class.
    pose_gains: tuple[float, ...] = (1, 0.2)  # Of the part that depends on a shape's rotation.
    pose_standard_errors: float = 2  # By which the second must be better.
    curvature_weights: tuple[float, ...] = (0, 0.3, 0.5, 0.7)
    min_improvement: float = 0.005  # In the held-out error, for a later gain or weight to be taken.
    margin: float = 0.06  # Between scores, over which that error is smoothed.
    variance_floor: float = 0.02  # Of a value's whole variance, added to that within classes.
    shrinkage: float = 0.3  # At least, of the within-class covariance.
    gamma: float = 1.5  # Of the Gaussian kernel, where the mean square distance is 1.


PARAMETERS = FragmentParameters()
TRAINING = TrainingParameters()
