"""Saves a call that went wrong, and makes it again."""

import dataclasses
import hashlib
import io
import json
import pickle
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from crosscheck.cache import cache_folder
from crosscheck.errors import InputError
from crosscheck.pickling import Pickled
from crosscheck.subject.code import Case, Code, own_copy, seed_global_generators
from crosscheck.subject.kernel import (
    first_state,
    run_blocks,
    run_chain,
    state_at,
    step_batch,
)

PYTHON = sysconfig.get_python_version()


def save_case(case: Case, subject: str, locator: str, code: Pickled[Code]) -> Path:
    """`locator` says where the code can be loaded from. Where it cannot, the case holds a copy."""
    arrays = {
        f"{part}/{name}": np.asarray(values)
        for part in ("data", "state", "elsewhere")
        for name, values in getattr(case, part).items()
    }
    facts = dataclasses.asdict(dataclasses.replace(case, data={}, state={}, elsewhere={}))
    text = json.dumps({"case": facts, "subject": subject, "target": locator, "python": PYTHON})
    content = b"".join([text.encode(), *(values.tobytes() for values in arrays.values())])
    name = f"case-{hashlib.blake2b(content, digest_size=6).hexdigest()}.npz"
    copy = b"" if locator or not code.picklable else pickle.dumps(code)
    arrays |= {"facts": np.array(text), "code": np.frombuffer(copy, np.uint8)}
    try:
        (folder := cache_folder() / "cases").mkdir(parents=True, exist_ok=True)
        np.savez(folder / name, **arrays)  # type: ignore[arg-type]
    except OSError:
        np.savez((folder := Path(tempfile.mkdtemp())) / name, **arrays)  # type: ignore[arg-type]
    return folder / name


@dataclasses.dataclass(frozen=True)
class SavedCase:
    case: Case
    subject: str
    locator: str
    packed_code: bytes
    python: str | None  # the version that saved it, which 0.1.0 did not record

    def saved_code(self) -> Code:
        """The copy that the case holds."""
        if not self.packed_code:
            raise InputError("this case holds no code: name the target or pass the sampler")
        # Another version's bytecode can crash the interpreter, even while it is being loaded.
        if self.python != PYTHON and b"CodeType" in self.packed_code:
            maker = f"Python {self.python}" if self.python else "an unknown version of Python"
            raise InputError(
                f"the code in this case was compiled by {maker}, "
                f"and this is {PYTHON}: name the target or pass the sampler"
            )
        try:
            _, _, packed = _Unpickler(io.BytesIO(self.packed_code)).load()
            return _Unpickler(io.BytesIO(packed)).load()
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"the code in this case cannot be loaded ({error}): name the target or pass the "
                "sampler"
            ) from None


class _Unpickler(pickle.Unpickler):
    """Knows our classes by their names alone, so that a case outlives a move of their modules."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("crosscheck.") and name in ("Parcel", "Pickled", "Code"):
            return Code if name == "Code" else lambda *fields: fields
        return super().find_class(module, name)


def load_case(path: str | Path) -> SavedCase:
    """Runs none of the code in it."""
    try:
        with np.load(path) as file:
            facts = json.loads(file["facts"].item())
            case = Case(**{"bare": True} | facts["case"])  # as all were before that field
            for key in file.files:
                part, _, name = key.partition("/")
                if name:
                    getattr(case, part)[name] = file[key]
            code = file["code"].tobytes()
            return SavedCase(case, facts["subject"], facts["target"], code, facts.get("python"))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a saved case"
        raise InputError(f"cannot replay {path}: {cause}") from None


def run_case(case: Case, code: Code) -> Any:
    """Calls the code bare, so that its error reaches a debugger."""
    rng, data = np.random.default_rng(case.entropy), own_copy(case.data)
    state, elsewhere = (
        {name: values[()] for name, values in own_copy(point).items()}
        for point in (case.state, case.elsewhere)
    )
    seed_global_generators(rng)
    if case.generator is not None:
        rng.bit_generator.state = dict(case.generator)
    if not state and code.sampler is not None:
        return code.sampler(data, case.draws, rng)
    if not state or not code.blocks or not code.blocks.keys() >= set(case.blocks):
        raise InputError(f"this case needs a {'kernel with its blocks' if state else 'sampler'}")
    supply = not case.bare
    if case.batched:
        return step_batch(code, case.blocks, state, data, rng, supply)
    if case.draws:
        return run_chain(code, state, data, list(state), case.draws, rng, supply)
    if case.bare or case.generator is None:  # the first call, unlike a test, starts as a chain does
        state = first_state(code, state, data, rng)
    else:
        state = state_at(code, state, data, rng, case.constants, elsewhere)
    run_blocks(code.blocks, case.blocks, state, data, rng, supply)
    return state
