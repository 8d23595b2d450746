"""The files that a point reads. They travel with it, so that a worker needs no shared disk."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from hopcell.golden.spec.errors import InputError
from hopcell.tools.documents import read_document
from hopcell.tools.files import read_bytes

DOCUMENTS = (".toml", ".json")


@dataclass(frozen=True)
class Input:
    """The file at `path`, with every file that it names, however indirectly, by absolute path."""

    path: Path
    contents: Mapping[Path, bytes]
    digest: str

    @classmethod
    def read(cls, path: Path) -> "Input":
        # A symbolic link to the file stays unresolved: files that it names are found beside it.
        path = path.parent.resolve() / path.name
        contents: dict[Path, bytes] = {}
        # Where a file goes in a copy without links, and where it is: `link/..` tells them apart.
        unread = [(path, path)]
        while unread:
            place, file = unread.pop()
            if place not in contents:
                contents[place] = read_bytes(file)
                names = _named_by(file) if file == path or file.suffix.lower() in DOCUMENTS else []
                unread += [
                    (Path(os.path.normpath(place.parent / n)), file.parent / n) for n in names
                ]
        # Names are relative, so a sweep's folder can move and keep its points.
        listing = [
            (os.path.relpath(file, path.parent), sha256(data).hexdigest())
            for file, data in contents.items()
        ]
        return cls(path, contents, sha256(repr(listing).encode()).hexdigest())

    def unpack(self, root: Path) -> Path:
        """Copy the files to their paths under `root`, and return where the first one is."""
        for file, data in self.contents.items():
            copy = root / file.relative_to(file.anchor)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        return root / self.path.relative_to(self.path.anchor)


def _named_by(path: Path) -> list[str]:
    """The files that a document's strings name. One that is not valid fails its own points."""
    with suppress(InputError):
        texts = dict.fromkeys(_strings(read_document(path)))
        # Not Path.is_file, which raises for a long expression.
        return [text for text in texts if os.path.isfile(path.parent / text)]  # noqa: PTH113
    return []


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
