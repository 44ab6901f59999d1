"""Improving a pose with SimpleITK. A pose is an affine from template millimetres to a scan's."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from nibabel import affines
from scipy import linalg

from adpu.anatomy.geometry import about, resample, spacing_mm, to_itk
from adpu.anatomy.template import CENTRE_MM
from adpu.scans.scan import Volume

_LEVER_MM = 40.0  # how far a unit change of the matrix moves a typical point
_ITERATIONS = 60

# A guess that slides out of the scan is expected, and would print a page of C++ warnings.
sitk.ProcessObject.SetGlobalWarningDisplay(False)


@dataclass(frozen=True)
class Target:
    """A picture in template space, and the window within which a scan should match it."""

    image: Volume
    window: Volume

    @classmethod
    def on_grid(cls, picture: Volume, window: Volume, step_mm: float) -> "Target":
        grid = affines.from_matvec(np.eye(3) * step_mm, window.affine[:3, 3])
        shape = tuple((spacing_mm(window.affine) * window.voxels.shape // step_mm).astype(int))
        image = resample(to_itk(picture), grid, shape)
        inside = resample(to_itk(window), grid, shape) > 0.5
        return cls(Volume(image, grid), Volume(inside, grid))


def fit_affine(target: Target, scan: sitk.Image, pose: np.ndarray) -> np.ndarray:
    transform = sitk.AffineTransform(3)
    transform.SetMatrix(pose[:3, :3].ravel().tolist())
    transform.SetCenter(CENTRE_MM.tolist())
    transform.SetTranslation((affines.apply_affine(pose, CENTRE_MM) - CENTRE_MM).tolist())
    step_mm = float(spacing_mm(target.image.affine)[0])
    method = sitk.ImageRegistrationMethod()
    # Sums taken in one thread come out the same every time.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(to_itk(target.window))
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=step_mm / 3,
        minStep=step_mm / 100,
        numberOfIterations=_ITERATIONS,
        relaxationFactor=0.6,
        gradientMagnitudeTolerance=1e-8,
    )
    method.SetOptimizerScales([_LEVER_MM**2] * 9 + [1.0] * 3)
    method.SetInitialTransform(transform)
    try:
        method.Execute(to_itk(target.image), scan)
    except RuntimeError:  # the template slid out of the scan; the pose is judged as it was
        return pose
    fitted = about(CENTRE_MM, np.reshape(transform.GetMatrix(), (3, 3)))
    fitted[:3, 3] += transform.GetTranslation()
    return fitted if np.isfinite(fitted).all() and linalg.det(fitted) > 0 else pose
