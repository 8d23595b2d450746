import json
from dataclasses import dataclass

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from hopcell.tools.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# Hypothesis also draws constants from the modules imported so far, which depend on test order.
providers._get_local_constants = lambda: providers._local_constants


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, cause):
        """Whether the command gave exit code 2 and one line that holds `cause`."""
        return self.code == 2 and self.err.count("\n") == 1 and cause in self.err


@pytest.fixture
def hopcell(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, inside a scratch folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call
