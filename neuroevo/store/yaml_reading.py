"""Reads YAML that a person may have written, so that a value means what it does in an override."""

import re
from pathlib import Path
from typing import Any

import yaml
from yaml.constructor import ConstructorError
from yaml.reader import ReaderError

from neuroevo.errors import UserError

TAG = "tag:yaml.org,2002:"
OCTAL_OR_BASE_60 = re.compile(r"[-+]?0[0-9_]+$|.*:")
EXPONENT = re.compile(r"[-+]?[0-9][0-9_]*(\.[0-9_]*)?[eE][-+]?[0-9]+$")


class StoredLoader(yaml.SafeLoader):
    """Leaves 010, 1:30 and dates as text, for the setting's type to read, and refuses repeats."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_number = tag in (f"{TAG}int", f"{TAG}float")
        if tag == f"{TAG}timestamp" or (is_number and OCTAL_OR_BASE_60.match(value)):
            return f"{TAG}str"
        return tag

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if (key.tag, key.value) in seen:
                    raise ConstructorError(
                        None, None, f"found duplicate key {key.value}", key.start_mark
                    )
                seen.add((key.tag, key.value))
        return super().construct_mapping(node, deep)


class RecipeLoader(StoredLoader):
    """Reads 1e3 as a number too, as Hydra does. In a stored file, that is how text is written."""


RecipeLoader.add_implicit_resolver(f"{TAG}float", EXPONENT, list("-+0123456789"))


def load_yaml(path: Path, loader: type[StoredLoader]) -> Any:
    try:
        return yaml.load(path.read_bytes(), loader)  # from bytes, YAML reads UTF-8 and UTF-16
    except ReaderError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except yaml.MarkedYAMLError as error:
        cause = " ".join(filter(None, (error.context, error.problem)))
        if r"'\t'" in cause:
            cause = "YAML takes no tab here. Use spaces"
        mark: Any = error.problem_mark or error.context_mark
        raise UserError(f"{path}, line {mark.line + 1}: {cause}.") from error
