"""The white-matter level across the head, which a coil's sensitivity makes uneven.

The field is a quadratic fitted to white matter alone. It is too stiff to follow a wide ventricle
or a thin cortex, so dividing by it can't hide atrophy.
"""

import itertools

import numpy as np

from adpu.anatomy.template import CENTRE_MM, load_template
from adpu.errors import UnusableScan

_RADIUS_MM = 80.0
_LARGEST_LOG_GAIN = 1.0
_ROUNDS = 8


class BiasField:
    """Fitted to a scan on the template's grid. With `flat`, it is one level everywhere."""

    def __init__(self, fitted: np.ndarray, flat: bool) -> None:
        template = load_template()
        white = (template.white > 0.9) & template.beyond_ventricles() & (fitted > 0)
        if white.sum() < 100:
            raise UnusableScan("it is blank where the brain's white matter should be")
        # The template's own white matter is darker in the brain stem and near the cortex.
        usual = template.t1[white] / np.median(template.t1[white])
        logs = np.log(fitted[white] / usual)[::3].astype(np.float64)
        self._log_level = float(np.median(logs))
        terms = np.stack(_terms(template.millimetres()[:, white][:, ::3]), axis=1)
        self._weights = np.zeros(terms.shape[1])
        for _ in range(0 if flat else _ROUNDS):
            # Fluid, grey matter and lesions in the template's white matter are outliers.
            residuals = logs - self._log_level - terms @ self._weights
            spread = 3 * np.median(np.abs(residuals)) + 1e-6
            trust = 1 / (1 + (residuals / spread) ** 2)
            self._weights = np.linalg.lstsq(
                terms * trust[:, None], (logs - self._log_level) * trust, rcond=1e-3
            )[0]

    def at(self, template_mm: np.ndarray) -> np.ndarray:
        """White matter's intensity at positions (3, ...)."""
        weights = self._weights.tolist()
        log_gain = sum(w * term for w, term in zip(weights, _terms(template_mm), strict=True))
        return np.exp(self._log_level + np.clip(log_gain, -_LARGEST_LOG_GAIN, _LARGEST_LOG_GAIN))


def _terms(template_mm: np.ndarray) -> list[np.ndarray]:
    x, y, z = ((template_mm[axis] - float(CENTRE_MM[axis])) / _RADIUS_MM for axis in range(3))
    pairs = itertools.combinations_with_replacement((np.ones_like(x), x, y, z), 2)
    return [first * second for first, second in pairs]
