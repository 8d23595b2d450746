"""Time for `filter`'s model to settle large images, with each binary result checked.

python benchmarks/filter_speed.py [SIDE | --tiny | --opencv]

`--opencv` times linear filters on 1080p frames beside OpenCV's, from PNG files to PNG files.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from filter_answers import ANSWERS, spiral
from scipy import ndimage

from hopcell.golden.spec.cnn.template_library import GREY
from hopcell.tools.cnn.images.filtering import apply_template, filter_images
from hopcell.tools.console import print_table

FRAMES = 8


def clouds_of(noise):
    return np.rint(np.tanh(30 * ndimage.gaussian_filter(noise, 10) + noise / 10) * 127.5 + 127.5)


def beside_opencv(folder: Path) -> None:
    import cv2

    cv2.setNumThreads(1)
    frame = clouds_of(np.random.default_rng(1).uniform(-1, 1, (1080, 1920))).astype(np.uint8)
    paths = [str(folder / f"in{number}.png") for number in range(FRAMES)]
    for number, path in enumerate(paths):
        cv2.imwrite(path, np.roll(frame, number))
    # `smooth` is a convolution with its response to one pixel. It reflects at the sides.
    response = apply_template(np.pad([[1.0]], 20), "smooth").picture[10:-10, 10:-10]
    kernels = {"blur": np.array(GREY["blur"].B), "smooth": response / response.sum()}
    rows = []
    for name, kernel in kernels.items():
        filter_images(paths[0], template=name, out=folder / "ours%d.png")
        start = time.process_time()
        filter_images(paths, template=name, out=folder / "ours%d.png")
        middle = time.process_time()
        for path in paths:
            image = cv2.imread(path, cv2.IMREAD_GRAYSCALE)
            theirs = cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT)
            cv2.imwrite(str(folder / "theirs.png"), theirs)
        seconds = np.diff([start, middle, time.process_time()]) / FRAMES
        ours = cv2.imread(str(folder / f"ours{FRAMES}.png"), cv2.IMREAD_GRAYSCALE)
        rows.append((name, *seconds.round(3), cv2.absdiff(ours, theirs).max()))
    print_table("Seconds a frame", ("template", "filter", "OpenCV", "most levels apart"), rows)


def main(side: int) -> None:
    noise = np.random.default_rng(1).uniform(-1, 1, (side, side))
    clouds = clouds_of(noise)
    jobs = [(name, "noise", noise > 0) for name in ANSWERS]
    jobs += [("fill-holes", "spiral", spiral(side))]
    jobs += [(name, "clouds", clouds / 127.5 - 1) for name in GREY]
    rows = []
    for name, kind, image in jobs:
        apply_template(image[:8, :8], name)
        start = time.process_time()
        result = apply_template(image, name)
        seconds = time.process_time() - start
        right = np.array_equal(result.picture > 0, ANSWERS[name](image)) if name in ANSWERS else ""
        rows.append((name, kind, f"{result.iterations:,}", f"{seconds:.2f}", right))
    print_table(f"{side} × {side}", ("template", "image", "iterations", "seconds", "right"), rows)


if __name__ == "__main__":
    if "--opencv" in sys.argv:
        with tempfile.TemporaryDirectory() as scratch:
            beside_opencv(Path(scratch))
    else:
        main(16 if "--tiny" in sys.argv else int(sys.argv[1]) if len(sys.argv) > 1 else 2048)
