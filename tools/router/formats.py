"""The readers of graph formats. Each turns a file's text into a `Draft`."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from hopcell.golden.router.topology import MAX_NODES
from hopcell.golden.spec.errors import InputError, check_range
from hopcell.tools.router.attributes import Draft

MAX_GML_DEPTH = 50
_GML_TOKEN = re.compile(r'#[^\n]*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')

# The keys and values between a pair of GML's brackets. Keys repeat.
Block = list[tuple[str, Any]]


def read_gml(text: str) -> Draft:
    """GML, read here because networkx refuses parallel links in files that do not announce them."""
    tokens = (token for token in _GML_TOKEN.findall(text) if token[0] != "#")
    graphs = _blocks(_gml_block(tokens, 0), "graph")
    if len(graphs) != 1:
        raise InputError(f"a GML file must hold one graph, not {len(graphs)}")
    draft, directed = Draft(), dict(graphs[0]).get("directed", 0) != 0
    for node in map(dict, _blocks(graphs[0], "node")):
        draft.add_node(node.get("id"), node)
    for edge in map(dict, _blocks(graphs[0], "edge")):
        draft.add_link(edge.get("source"), edge.get("target"), edge, directed)
    return draft


def _blocks(block: Block, wanted: str) -> list[Block]:
    return [value for key, value in block if key == wanted and isinstance(value, list)]


def _gml_block(tokens: Iterator[str], depth: int) -> Block:
    check_range("the depth of GML brackets", depth, 0, MAX_GML_DEPTH)
    block: Block = []
    for key in tokens:
        if key == "]" and depth:
            return block
        value = next(tokens, "]")
        if not key[0].isidentifier() or value in ("]", '"'):
            raise InputError(f"not valid GML at {key[:40]!r} {value[:40]!r}")
        block.append(
            (key.lower(), _gml_block(tokens, depth + 1) if value == "[" else _gml_value(value))
        )
    if depth:
        raise InputError("the GML ends before its brackets close")
    return block


def _gml_value(token: str) -> int | str:
    return int(token) if re.fullmatch(r"[-+]?\d{1,30}", token) else html.unescape(token.strip('"'))


def read_graphml(text: str) -> Draft:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"not valid GraphML: {error}") from None
    graphs, keys = root.findall("{*}graph"), root.findall("{*}key")
    if len(graphs) != 1:
        raise InputError(f"a GraphML file must hold one graph, not {len(graphs)}")
    if root.find(".//{*}hyperedge") is not None:
        raise InputError("hyperedges are not links")
    names = {key.get("id"): key.get("attr.name", key.get("id", "")) for key in keys}

    def defaults(kind: str) -> dict[str, str | None]:
        suited = (key for key in keys if key.get("for", "all") in (kind, "all"))
        return {names[key.get("id")]: key.findtext("{*}default") for key in suited}

    def attributes(element: ElementTree.Element) -> dict[str, str | None]:
        data = element.findall("{*}data")
        return {
            names.get(item.get("key"), item.get("key", "")): (item.text or "").strip()
            for item in data
        }

    draft, for_nodes, for_edges = Draft(), defaults("node"), defaults("edge")
    for node in graphs[0].iterfind(".//{*}node"):
        drawn = node.findtext("{*}data//{*}NodeLabel")  # yEd keeps labels with the graphics.
        given = for_nodes | attributes(node)
        draft.add_node(node.get("id"), given | {"label": given.get("label") or drawn})
    usual = str(graphs[0].get("edgedefault") == "directed")
    for edge in graphs[0].iterfind(".//{*}edge"):
        one_way = edge.get("directed", usual).lower() in ("true", "1")
        draft.add_link(
            edge.get("source"), edge.get("target"), for_edges | attributes(edge), one_way
        )
    return draft


def read_node_link(text: str) -> Draft:
    """Node-link JSON, as networkx, D3 and topohub write it."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    draft, nodes = Draft(), _records(document, "nodes")
    numbered = not any("id" in node for node in nodes)  # D3's links may count the nodes.
    for index, node in enumerate(nodes):
        draft.add_node(index if numbered else node.get("id"), node)
        match node.get("pos"):
            case [int() | float() as x, int() | float() as y] if abs(x) + abs(y) < 1e18:
                draft.sketch[index] = x, y
    directed = document.get("directed") or False
    if directed not in (True, False):
        raise InputError(f"'directed' must be true or false, not {directed!r}")
    for link in _records(document, "links" if "links" in document else "edges"):
        draft.add_link(link.get("source"), link.get("target"), link, bool(directed))
    return draft


def _records(document: Any, key: str) -> list[dict[str, Any]]:
    records = document.get(key) if isinstance(document, dict) else None
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise InputError(f"node-link JSON needs a list of objects under {key!r}")
    return records


def read_steiner(text: str) -> Draft:
    """SteinLib's STP format, of which PACE's is a part."""
    draft, section = Draft(), ""
    announced: dict[str, int] = {}
    for number, line in enumerate(text.lower().split("\n"), 1):
        words = line.partition("#")[0].split()
        try:
            if words[:1] in (["section"], ["end"]):
                section = " ".join(words[1:])
            elif words and section in ("graph", "terminals", "coordinates"):
                _steiner_line(draft, words, announced)
        except ValueError as error:
            cause = error if isinstance(error, InputError) else f"cannot read {line[:40]!r}"
            raise InputError(f"line {number}: {cause}") from None
    if not draft.ids:
        raise InputError("a SteinLib or PACE file needs a SECTION Graph with its Nodes")
    if section:
        raise InputError(f"the file ends inside its {section} section")
    for kind, missing in announced.items():
        if missing:
            raise InputError(f"the count of {kind} is off by {abs(missing)}")
    return draft


def _steiner_line(draft: Draft, words: list[str], announced: dict[str, int]) -> None:
    """`announced` counts down the lines that the file has promised."""
    match words:
        case ["nodes", count]:
            check_range("the number of nodes", int(count), 1, MAX_NODES)
            for node in range(1, int(count) + 1):
                draft.add_node(node, {})
        case ["edges" | "arcs" | "terminals" as kind, count]:
            announced[kind] = announced.get(kind, 0) + int(count)
        case ["e" | "a" as kind, one, other, cost]:
            draft.add_link(int(one), int(other), {"cost": cost}, kind == "a")
        case ["t", node]:
            draft.terminals.append(draft.position(int(node)))
        case ["root", node]:
            draft.terminals.insert(0, draft.position(int(node)))
        case ["dd", node, x, y]:
            draft.sketch[draft.position(int(node))] = float(x), float(y)
        case [keyword, *_] if keyword.strip("d"):  # Coordinates in other dimensions are not drawn.
            raise ValueError(keyword)
    counted = {"e": "edges", "a": "arcs", "t": "terminals"}.get(words[0])
    if counted in announced:
        announced[counted] -= 1
