"""A command writes over its own earlier output only, which it knows by the file's content.

Content, unlike a list of what was written, goes with a file that is copied or restored, and is
gone when the user saves something else under the name.
"""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from crosscheck.errors import InputError

Recogniser = Callable[[Path], bool]
_HEAD_BYTES = 2048


def begins_with(pattern: str) -> Recogniser:
    def recognise(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern.encode(), file.read(_HEAD_BYTES), re.DOTALL) is not None

    return recognise


def is_foreign(path: Path, is_ours: Recogniser) -> bool:
    # The folders on the way will be made, and then new/../x.csv is x.csv.
    path = Path(os.path.realpath(path.parent), path.name)
    if not os.path.lexists(path):
        return False
    try:
        return not (path.is_file() and is_ours(path))
    except Exception:  # the user's file may be in any format, and fail its reader in any way
        return True


def refuse_foreign(folder: Path, outputs: Mapping[str, Recogniser], flag: str = "--force") -> None:
    for name, is_ours in outputs.items():
        if is_foreign(folder / name, is_ours):
            raise InputError(
                f"{folder / name} exists and is not earlier output of this command: "
                f"move it, write elsewhere, or add {flag} to replace it"
            )
