"""The templates that have names."""

from collections.abc import Mapping

from hopcell.golden.spec.cnn.template import Template, around, middle_row

# These five have exact answers, which whole steps reach as surely as small ones do.
BINARY: Mapping[str, Template] = {
    "edge": Template(around(1), around(8, -1, -1), -1, step=1, binary=True),
    "corner": Template(around(1), around(4, -1, -1), -5, step=1, binary=True),
    "fill-holes": Template(around(3, 1), around(4), -1, initial=1, step=1, binary=True),
    "shadow": Template(middle_row(0, 2, 2), around(2), initial=1, step=1, binary=True),
    "components": Template(middle_row(1, 2, -1), initial="image", step=1, binary=True),
}

GREY: Mapping[str, Template] = {
    "blur": Template(B=around(1 / 4, 1 / 8, 1 / 16), boundary="zero-flux"),
    "sharpen": Template(B=around(5, -1), boundary="zero-flux"),
    "smooth": Template(around(0, 7 / 32), around(1 / 8), initial="image", boundary="zero-flux"),
    "threshold": Template(around(2), initial="image"),
    "grey-edge": Template(around(2), around(8, -1, -1), -0.5, boundary="zero-flux"),
    "despeckle": Template(around(2, 1), initial="image", boundary="zero-flux", step=1 / 8),
    "halftone": Template(
        around(9 / 8, -7 / 64, -5 / 64),
        around(1 / 4, 7 / 64, 5 / 64),
        initial="image",
        boundary=0,
        step=1 / 8,
    ),
}

TEMPLATES: Mapping[str, Template] = {**BINARY, **GREY}
