from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from hopcell.golden.cnn.images.answers import ANSWERS

EXAMPLES = Path(__file__).parents[2] / "examples" / "images"
SHAPES, SPHERES = EXAMPLES / "shapes.png", EXAMPLES / "spheres.png"


def black(path):
    return np.asarray(Image.open(path).convert("L")) < 128


@pytest.mark.parametrize("name", ANSWERS)
def test_named_templates(hopcell, name):
    result = hopcell("filter", SHAPES, "--template", name, "--out", "new/out.TIF", "--json").json
    assert (result["width"], result["height"], result["backend"]) == (96, 64, "golden")
    assert np.array_equal(black("new/out.TIF"), ANSWERS[name](black(SHAPES)))


def test_a_lossy_scan_counts_as_black_and_white(hopcell):
    Image.open(SHAPES).convert("L").save("scan.jpg", quality=60)
    outcome = hopcell("filter", "scan.jpg", "--template", "edge", "--out", "out.png")
    assert "grey pixels counted as black or white" in outcome.err
    assert np.array_equal(black("out.png"), ANSWERS["edge"](black(SHAPES)))


def test_example_templates(hopcell):
    assert not hopcell(
        "filter", SHAPES, "--template", EXAMPLES / "erode.toml", "--out", "a.png"
    ).code
    assert np.array_equal(black("a.png"), ndimage.binary_erosion(black(SHAPES)))
    hopcell("filter", SPHERES, "--template", EXAMPLES / "soften.toml", "--out", "b.png")
    before, after = (np.asarray(Image.open(path), float) for path in (SPHERES, "b.png"))
    assert after.mean() == pytest.approx(before.mean(), abs=0.1)
    assert np.diff(after).std() < np.diff(before).std() / 2


def test_output_is_as_deep_as_the_input(hopcell):
    Image.fromarray(np.full((1, 1), 12345, np.uint16)).save("deep.png")
    hopcell("filter", "deep.png", "--template", "blur", "--out", "out.png")
    assert np.asarray(Image.open("out.png")).tolist() == [[12345]]


def test_a_restless_template_exits_with_1(hopcell):
    outcome = hopcell("filter", SHAPES, "--template", EXAMPLES / "restless.toml", "--out", "o.png")
    assert (outcome.code, "does not settle" in outcome.err) == (1, True)
    assert not Path("o.png").exists()


def test_a_config_may_give_the_template_or_only_the_core(hopcell):
    Path("core.toml").write_text("precision = 1\nlanes = 2\n")
    common = ("filter", SHAPES, "--config", "core.toml", "--out", "out.png")
    assert hopcell(*common, "--template", "edge").code == 0
    assert hopcell(*common, "--template", "blur").refused("precision 1")
    Path("core.toml").write_text("[template]\nz = 1\n")
    assert hopcell(*common).code == 0
    assert black("out.png").all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out o.png", "give --template"),
        ("--template egde --out o.png", "unknown template 'egde'"),
        ("--template none.toml --out o.png", "none.toml: No such file"),
        ("--template edge --out o.xyz", "must end in"),
        ("--template edge --out in.png", "would overwrite"),
        ("--template edge --out o.png --stages 0", "stages must be"),
        ("--template edge --out o.png --max-time nan", "max_time must be"),
        ("--template edge --out o.png --initial other.png", "initial state is 2 × 3"),
    ],
)
def test_bad_requests(hopcell, arguments, cause):
    Image.new("L", (4, 4)).save("in.png")
    Image.new("L", (2, 3)).save("other.png")
    assert hopcell("filter", "in.png", *arguments.split()).refused(cause)
    assert sorted(path.name for path in Path().iterdir()) == ["in.png", "other.png"]
