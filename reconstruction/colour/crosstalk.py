"""What a colour sensor's pixels see of the other two lights, and taking that out."""

from collections.abc import Sequence

import numpy as np

# Unmixing raises the noise by about the matrix's condition number.
_WORST_CONDITION = 10


def crosstalk_matrix(numbers: Sequence[float]) -> np.ndarray:
    """From nine numbers, a row for each filter and a column for each light. Its diagonal is 1."""
    if len(numbers) != 9:
        raise ValueError(
            f"crosstalk is nine numbers, not {len(numbers)}: what red pixels read in red, green "
            "and blue light, then the same for green and for blue pixels"
        )
    matrix = np.reshape(np.array(numbers, float), (3, 3))
    if not is_separable(matrix):
        raise ValueError(
            "with that crosstalk the three lights cannot be told apart; each must be brightest in "
            "its own pixels, with the rows and the columns in the order red, green, blue"
        )
    return matrix / matrix.diagonal()


def is_separable(matrix: np.ndarray) -> bool:
    own = matrix.diagonal()
    if not ((own > 0).all() and (matrix.argmax(0) == np.arange(3)).all()):
        return False
    return bool(np.linalg.cond(matrix / own) < _WORST_CONDITION)
