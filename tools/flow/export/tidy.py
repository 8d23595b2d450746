"""Rewrites a module from Yosys the way an engineer would have written it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from hopcell.tools.flow.export.declarations import IDENTIFIER, declare
from hopcell.tools.flow.export.expressions import TEMPORARY, join_expressions

ESCAPED = re.compile(r"\\(\S+) ")
ZEROED = re.compile(r"  initial begin\n(?:    (\w+)\[\d+\] = \d+'h0+;\n)+  end\n")
# Vendor tools limit the iterations of one loop.
LONGEST_LOOP = 1024
# Yosys reads this register in each `always @*`, so that the block runs once at time 0.
TRIGGER = "start_of_time"
COMBINATIONAL = re.compile(
    rf"  always @\* begin\n    if \({TRIGGER}\) begin end\n((?:    .*\n)+)  end\n"
)
# The left side of a blocking assignment: a variable, a part of one, or several parts of one.
ASSIGNED = re.compile(r"^ +(?:\{ )?(\w+)(?:\[[^=\n]*)? = ", re.M)
REGISTER = re.compile(r"  always @\((posedge \w+)\)\n    (\w+) <= (.*);\n")


def tidy(module: str, ports: Mapping[str, Sequence[str]]) -> str:
    """`module` with the same behaviour, in plain identifiers and fewer lines.

    `ports` lists those of each module, in the order in which to write them.
    """
    # `full_case` marks only cases that list every value anyway. `init` repeats a register's.
    module = re.sub(r" *\(\* (?:full_case|init) = \S+ \*\)\n", "", module)
    module = ZEROED.sub(_clearing_loops, _unescape(module))
    # A field of no bits is declared, but never used.
    module = re.sub(r"  wire \[-1:0\] \w+;\n", "", module)
    module = _name_registers(join_expressions(_clocked_blocks(module)))
    module = re.sub(r"(?m)^( +if \(.*\)) begin\n +([^\n]*;)\n +end\n(?! +else)", r"\1 \2\n", module)
    if module.count(TRIGGER) == 1:
        module = module.replace(f"  reg {TRIGGER} = 0;\n", "")
    return declare(_default_cases(module), ports)


def _unescape(module: str) -> str:
    taken = set(IDENTIFIER.findall(ESCAPED.sub(" ", module)))
    names: dict[str, str] = {}
    for escaped in dict.fromkeys(ESCAPED.findall(module)):
        if escaped.startswith("$auto$verilog_backend"):
            plain = TRIGGER
        elif escaped.startswith("$auto$"):
            plain = f"_auto{len(names)}"
        else:
            plain = re.sub(r"\W+", "_", re.sub(r"^(?=\d)", "n", escaped)).rstrip("_")
        # A plain word that Yosys escaped is a keyword.
        while plain in taken or plain == escaped:
            plain += "_"
        taken.add(plain)
        names[escaped] = plain
    module = ESCAPED.sub(lambda match: names[match[1]] + " ", module)
    module = re.sub(r"(?<=\w) +(?=[;,)])|(?<=\w ) +", "", module)
    return re.sub(r"\b(?!(?:input|output|wire|reg|signed)\b)(\w+) \[", r"\1[", module)


def _clearing_loops(match: re.Match[str]) -> str:
    """Yosys writes a line for each word of a cleared memory."""
    memory, words = match[1], match[0].count(";")
    loops = [
        f"    for (_word = {first}; _word < {min(first + LONGEST_LOOP, words)}; _word = _word + 1) "
        f"{memory}[_word] = 0;\n"
        for first in range(0, words, LONGEST_LOOP)
    ]
    return f"  initial begin : {memory}__clear\n    integer _word;\n{''.join(loops)}  end\n"


def _clocked_blocks(module: str) -> str:
    """Merge each block that works out a register's next value with the one that stores it."""
    mentions = Counter(TEMPORARY.findall(COMBINATIONAL.sub("", module)))
    mentions.update(
        name for body in COMBINATIONAL.findall(module) for name in set(TEMPORARY.findall(body))
    )
    # Mentioned in its declaration, its own block and one register.
    stored = {
        new: (edge, name) for edge, name, new in REGISTER.findall(module) if mentions[new] == 3
    }
    merged = set()

    def merge(match: re.Match[str]) -> str:
        body = match[1]
        target = ASSIGNED.search(body)
        if not target or (new := target[1]) not in stored:
            return match[0]
        edge, name = stored[new]
        body = ASSIGNED.sub(lambda line: re.sub(rf"\b{new}\b", name, line[0][:-2]) + "<= ", body)
        merged.add(new)
        body = body.removeprefix(f"    {name} <= {name};\n")
        return f"  always @({edge}) begin\n{body}  end\n"

    module = COMBINATIONAL.sub(merge, module)
    module = REGISTER.sub(lambda match: "" if match[3] in merged else match[0], module)
    return re.sub(
        r"  reg(?: \[\d+:0\])? (_\d+);\n", lambda m: "" if m[1] in merged else m[0], module
    )


def _name_registers(module: str) -> str:
    """A memory's read register, or one that is part of a signal, takes that signal's name."""
    nameless = set(re.findall(r"(?m)^  reg(?: \[\d+:0\])? (_\d+_?)\b", module))
    taken, names = set(IDENTIFIER.findall(module)), {}
    for whole, low, part in re.findall(
        r"assign ([a-z]\w*)(?:\[(?:\d+:)?(\d+)\])? = (\w+);", module
    ):
        name = f"{whole}_bit{low}" if low else f"{whole}_reg"
        if part in nameless and part not in names and name not in taken:
            names[part] = name
            taken.add(name)
    return re.sub(r"(?<![\w.])_\d+_?\b", lambda match: names.get(match[0], match[0]), module)


def _default_cases(module: str) -> str:
    """Lint wants a default even where the block has already assigned one."""
    lines, has_default = [], {}
    for line in module.splitlines():
        word, depth = line.strip(), len(line) - len(line.lstrip())
        if word.startswith("casez "):
            has_default[depth] = False
        elif word.startswith("default:"):
            has_default[depth - 2] = True
        elif word == "endcase" and not has_default[depth]:
            lines.append(f"{' ' * depth}  default: ;")
        lines.append(line)
    return "\n".join([*lines, ""])
