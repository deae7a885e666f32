"""A fingerprint of the code that results depend on, blind to comments, wording of errors and layout."""

import ast
import hashlib
from pathlib import Path

CORE = Path(__file__).parents[1] / "grow_core"
# These cannot change a result. Any other module counts, so a new one is never overlooked.
_APART = {
    "__init__",
    "__main__",
    "cli",
    "contact_sheet",
    "errors",
    "marked_file",
    "metadata",
    "pictures",
    "stress",
}
_KEYS = {"backup", "disk", "keyfile", "keys", "keystore", "ledger"}


def signal_version(core: Path = CORE) -> str:
    sources = [
        path
        for path in sorted(core.rglob("*.py"))
        if Path(path.relative_to(core).parts[0]).stem not in _APART | _KEYS
    ]
    return version_of([*sources, *sorted(core.rglob("*.safetensors"))])


def version_of(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(_logic(path).encode() if path.suffix == ".py" else path.read_bytes())
    return digest.hexdigest()[:12]


def _logic(path: Path) -> str:
    return ast.dump(_WithoutWords().visit(ast.parse(path.read_bytes())))


class _WithoutWords(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        return ast.Raise()
