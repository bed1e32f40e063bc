"""Names for the arrays and tables that the package passes around."""

from typing import Any, TypeAlias

import pandas as pd
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Table: TypeAlias = pd.DataFrame | Array
