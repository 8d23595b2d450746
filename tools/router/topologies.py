"""Opening a topology, from a file or by its name in topohub."""

import re
from importlib.resources import files
from pathlib import Path

from hopcell.golden.router.topology import Topology
from hopcell.golden.spec.errors import InputError, check_known
from hopcell.tools.files import read_text
from hopcell.tools.router import formats
from hopcell.tools.router.edge_lists import read_edge_list

MAX_TOPOLOGY_BYTES = 1 << 27
# Each reader, its suffixes, and what shows its format in a file with another suffix.
READERS = (
    (formats.read_graphml, (".graphml", ".xml"), r"\A\s*<[?!g]"),
    (formats.read_node_link, (".json",), r"\A\s*\{"),
    (formats.read_gml, (".gml",), r"^[ \t]*graph\s*\[\s"),
    (formats.read_steiner, (".stp", ".gr"), r"^section[ \t]+graph"),
)


def read_topology(source: str | Path) -> Topology:
    """The network in a GML, GraphML, node-link JSON, SteinLib, PACE or CSV file.

    Where no such file exists, `source` may be a topohub name such as `sndlib/polska`.
    """
    path = Path(source)
    if not path.exists() and not path.suffix:
        path = _in_topohub(str(source))
    text = read_text(path, MAX_TOPOLOGY_BYTES).removeprefix("\ufeff")
    suited = [read for read, suffixes, _ in READERS if path.suffix.lower() in suffixes]
    suited += [read for read, _, mark in READERS if re.search(mark, text[:10_000], re.I | re.M)]
    try:
        return (suited[0](text) if suited else read_edge_list(text, str(path))).finish()
    except InputError as error:
        named = str(error).startswith(str(path))
        raise InputError(str(error) if named else f"{source}: {error}") from None


def _in_topohub(name: str) -> Path:
    folder = Path(str(files("topohub"))) / "data"
    paths = {
        path.relative_to(folder).with_suffix("").as_posix(): path for path in folder.rglob("*.json")
    }
    wanted = name.removeprefix("topohub:").removeprefix("topohub/")
    found = [key for key in sorted(paths) if f"/{key}".casefold().endswith(f"/{wanted}".casefold())]
    if len(found) > 1:
        raise InputError(f"{name!r} could be {' or '.join(found[:5])} in topohub")
    if not found:
        check_known("file or topohub name", name, paths)
    return paths[found[0]]
