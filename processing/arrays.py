"""Names for the array types that the algorithms exchange."""

from typing import Any

from numpy.typing import NDArray

# Element types are left open because OpenCV's and NumPy's stubs widen them at every call.
Pixels = NDArray[Any]  # uint8: rows x columns, or rows x columns x RGB
Floats = NDArray[Any]
Integers = NDArray[Any]
Flags = NDArray[Any]
Points = NDArray[Any]  # n x 2, as (x, y) with y pointing down
