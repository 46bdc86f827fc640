"""Building mstknn into a folder of its own, beside whatever copy is installed. It works offline."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]

# An editable install works through an import hook, which would come before the fresh build.
_SITECUSTOMIZE = """import sys
sys.meta_path[:] = [hook for hook in sys.meta_path if "mstknn" not in type(hook).__module__]
"""


@dataclass(frozen=True)
class Build:
    folder: Path

    def prepare(self, **cmake: str) -> list[str]:
        """Clear away the last build, and return the command that makes one with these options."""
        site = self.folder / "site"
        shutil.rmtree(site, ignore_errors=True)
        site.mkdir(parents=True)
        (site / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        return [
            *(sys.executable, "-m", "pip", "install", str(ROOT), f"--target={site}"),
            *("--no-build-isolation", "--no-deps", "--no-index", "--disable-pip-version-check"),
            f"--config-settings=build-dir={self.folder / 'cmake'}",
            "--config-settings=install.strip=false",
            *(f"--config-settings=cmake.define.{name}={value}" for name, value in cmake.items()),
        ]

    def environment(self, **variables: str) -> dict[str, str]:
        """That in which Python imports this build."""
        paths = filter(None, [str(self.folder / "site"), os.environ.get("PYTHONPATH")])
        return os.environ | {"PYTHONPATH": os.pathsep.join(paths), **variables}

    def check_imported(self, variables: dict[str, str]) -> None:
        """Stop unless Python imports this build under these variables, and not another copy."""
        command = [sys.executable, "-c", "from mstknn import _core; print(_core.__file__)"]
        imported = subprocess.check_output(command, env=variables, text=True).strip()
        if not Path(imported).is_relative_to(self.folder):
            sys.exit(f"Python imports {imported}, and not the build in {self.folder}.")
