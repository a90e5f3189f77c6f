"""The page as one self-contained HTML document, which the server and the offline file share."""

import base64
import json
import secrets
from importlib.resources import files
from string import Template
from typing import Any

PAGE = files("neuroevo.viewer") / "page"


def to_json(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)


def write_document(manifest: dict[str, Any]) -> str:
    """`manifest` tells the page what there is to see.

    The scripts stay separate modules, which an import map carries as data URLs.
    """
    scripts = sorted((f for f in PAGE.iterdir() if f.name.endswith(".js")), key=lambda f: f.name)
    modules = {
        f"viewer/{script.name}": "data:text/javascript;base64,"
        + base64.b64encode(script.read_bytes() + f"//# sourceURL={script.name}".encode()).decode()
        for script in scripts
    }
    return Template((PAGE / "index.html").read_text("utf-8")).substitute(
        nonce=secrets.token_hex(16),
        connect="'none'" if "recordings" in manifest else "'self'",
        style=(PAGE / "style.css").read_text("utf-8"),
        modules=to_json({"imports": modules}),
        manifest=to_json(manifest).replace("<", r"\u003c"),  # so no name can end the script
    )
