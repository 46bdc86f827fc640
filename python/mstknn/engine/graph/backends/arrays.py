"""Results as the kind of array that the input was."""

import sys
from typing import Any

import numpy as np

from mstknn._support.messages import import_extra

DLPACK_GPUS = (2, 13)  # DLPack's numbers for CUDA's device memory and managed memory.


def like(original: Any, result: np.ndarray) -> Any:
    """`result` in the library and on the device of `original`.

    That is PyTorch, or any library with an array API namespace. Other arrays on a GPU get CuPy's
    kind, and anything else gets NumPy's.
    """
    if isinstance(original, np.ndarray):
        return result
    if (torch := sys.modules.get("torch")) and isinstance(original, torch.Tensor):
        return torch.from_numpy(result).to(original.device)
    is_cupy = (cupy := sys.modules.get("cupy")) and isinstance(original, cupy.ndarray)
    if not is_cupy and hasattr(original, "__array_namespace__") and hasattr(original, "__dlpack__"):
        return original.__array_namespace__().asarray(result, device=original.device)

    if hasattr(original, "__cuda_array_interface__"):
        ordinal = _cupy().asarray(original).device.id
    elif hasattr(original, "__dlpack__") and original.__dlpack_device__()[0] in DLPACK_GPUS:
        ordinal = original.__dlpack_device__()[1]
    else:
        return result
    with _cupy().cuda.Device(ordinal):
        return _cupy().asarray(result)


def _cupy() -> Any:
    return import_extra("cupy", "gpu", "Returning an array on a GPU")
