"""The npm packages of tests/package.json, which `make test` installs."""

import shutil

from tests.support.manual import ROOT
from tests.support.processes import missing

MODULES = ROOT / ".tools" / "node" / "node_modules"


def provide(folder):
    """Lets scripts in `folder` import the packages. Skips the test where they are absent."""
    if not (shutil.which("node") and MODULES.is_dir()):
        missing("Node.js and the packages of tests/package.json: install npm, and run `make test`")
    (folder / "node_modules").symlink_to(MODULES)
