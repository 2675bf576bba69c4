"""What the package puts under /usr/share: the manual, shell completion and the licences."""

import gzip
import re
from email.utils import formatdate
from importlib.metadata import Distribution, distributions
from pathlib import Path
from string import Template

from lullwatch_host.cli.main import build_app
from tools.deb.manual_page import manual_page
from tools.version import ROOT

MANUAL = ("README.md", "CHANGELOG.md", "docs/*", "device/examples/*.py")
COMPLETIONS = {
    "bash": "bash-completion/completions/lullwatch",
    "fish": "fish/vendor_completions.d/lullwatch.fish",
    "zsh": "zsh/vendor-completions/_lullwatch",
}
COMMON_LICENCES = {"pyrtlsdr": "GPL-3", "pyserial": "BSD", "sigmf": "LGPL-3"}
"""For the wheels that hold no text of their licence: its name in /usr/share/common-licenses."""


def write(share: Path, site: Path, version: str, maintainer: str) -> None:
    """`site` holds the bundled packages."""
    app = build_app()
    changes = (
        f"lullwatch ({version}) unstable; urgency=medium\n\n  * See CHANGELOG.md.\n\n"
        f" -- {maintainer}  {formatdate()}\n"
    )
    manual = (path for pattern in MANUAL for path in ROOT.glob(pattern))
    documents = {str(path.relative_to(ROOT)): path.read_bytes() for path in manual}
    documents |= _licences(site) | {"changelog.gz": gzip.compress(changes.encode(), mtime=0)}
    files = {
        "man/man1/lullwatch.1.gz": gzip.compress(manual_page(app, version).encode(), mtime=0),
        **{at: app.generate_completion(shell=shell).encode() for shell, at in COMPLETIONS.items()},
        **{f"doc/lullwatch/{name}": content for name, content in documents.items()},
    }
    for name, content in files.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_bytes(content)


def _licences(site: Path) -> dict[str, bytes]:
    files, lines = {}, []
    bundled = {one.name.lower(): one for one in distributions(path=[str(site)])}
    del bundled["lullwatch"]
    for name, package in sorted(bundled.items()):
        texts = _licence_texts(package)
        files |= {f"licences/{name}/{place}": text for place, text in texts.items()}
        if not texts and name not in COMMON_LICENCES:
            raise SystemExit(f"{name} holds no licence. Find it, and add it to COMMON_LICENCES.")
        where = f"/usr/share/common-licenses/{COMMON_LICENCES[name]}" if not texts else None
        lines.append(f"  {name} {package.version}: {where or f'licences/{name}/'}")
    notice = Template(Path(__file__).with_name("files").joinpath("copyright").read_text())
    return files | {"copyright": notice.substitute(bundled="\n".join(lines)).encode()}


def _licence_texts(package: Distribution) -> dict[str, bytes]:
    pattern = r"[^/]+\.dist-info/(?:licenses/(.+)|((?:LICEN[CS]E|COPYING|NOTICE).*))"
    matches = ((re.fullmatch(pattern, str(path)), path) for path in package.files or ())
    return {found[1] or found[2]: path.read_binary() for found, path in matches if found}
