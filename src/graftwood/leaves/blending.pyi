import numpy as np
from numpy.typing import NDArray

from graftwood.leaves.node_fits import NodeFits

def blend(fits: NodeFits) -> NDArray[np.float64]: ...
