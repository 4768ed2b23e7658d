"""Reading photographs, and shrinking them without moving their pixel centres."""

from pathlib import Path

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.extras import import_extra

cv2 = import_extra("cv2", "pairs")


def read_image(path: Path) -> Array:
    """(height, width, 3) RGB bytes as they are stored: a calibration knows nothing of an Exif rotation."""
    try:
        data = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot read the image {path} ({error.strerror})") from error
    image = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION) if data.size else None
    if image is None:
        raise InputError(f"{path} is not an image, or is cut short")
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image)


def jpeg_bytes(image: Array) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def shrink(image: Array, longest_side: int) -> tuple[Array, Array]:
    """The image at no more than that size, and the 3 x 3 matrix that takes a pixel to the same place in it."""
    size = np.array(image.shape[1::-1])
    small = np.maximum(np.rint(size * min(1, longest_side / size.max())), 1).astype(int)
    x, y = small / size
    matrix = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])  # the corner at -0.5 stays
    return cv2.resize(image, small.tolist(), interpolation=cv2.INTER_AREA), matrix
