"""Builds the site's manual with Zensical, from docs/, the README and the changelog."""

from __future__ import annotations

import posixpath
import re
import shutil
import subprocess
import sys
from pathlib import Path

from netloupe.viewer.page import ICON

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
_PAGES_AT_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
_LINK = re.compile(r'(?:(?<=\]\()|(?<=src=")|(?<=srcset="))[\w./-]+(?=[#)"])')


def build_manual(stage: Path, folder: Path) -> None:
    docs = stage / "docs"
    shutil.copytree(ROOT / "docs", docs)
    for page in [*_PAGES_AT_ROOT, *(path.relative_to(stage).as_posix() for path in docs.rglob("*.md"))]:
        (docs / _place_in_manual(page)).write_text(_relinked(page, docs), encoding="utf-8")
    (docs / "icon.svg").write_text(ICON, encoding="utf-8")
    shutil.copy(HERE / "manual.css", docs)
    shutil.copy(HERE / "manual.yml", stage / "mkdocs.yml")
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=stage, check=True)
    shutil.copytree(stage / "site", folder, ignore=shutil.ignore_patterns("*.map", "sitemap.*", "404.html"))


def _place_in_manual(path: str) -> str:
    """Where a file of the repository goes. Other files than pages become plain text, so that a browser shows them."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return _PAGES_AT_ROOT.get(path) or f"repository/{path.lstrip('.')}.txt"


def _relinked(page: str, docs: Path) -> str:
    """A page with links that stay inside the manual. The files that it links to outside docs/ are copied in."""

    def relink(link: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link[0]))
        if not (ROOT / target).is_file():
            return link[0]  # a broken link, which Zensical reports, or code that looks like a link
        place = _place_in_manual(target)
        if place.startswith("repository/"):
            (docs / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / target, docs / place)
        return posixpath.relpath(place, posixpath.dirname(_place_in_manual(page)) or ".")

    return _LINK.sub(relink, (ROOT / page).read_text(encoding="utf-8"))
