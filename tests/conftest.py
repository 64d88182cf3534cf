import gc
import os
import sys
import tempfile

import pytest
import threadpoolctl
from _pytest.pytester import SysModulesSnapshot, SysPathsSnapshot

HOME = os.path.expanduser("~")
# Idle BLAS and XLA threads spin, and take the core of another of xdist's workers.
THREADS = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1"
)
LONGEST_TESTS = ("test_builtin.py", "test_examples.py", "test_models.py")


def pytest_configure(config):
    """A new cache for each run, so that none depends on another. xdist's workers inherit it."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory(prefix="crosscheck-tests-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["CROSSCHECK_CACHE_DIR"] = folder.name
    os.environ.update(THREADS)
    gc.set_threshold(50_000)  # graphs and compilers make many objects, and little garbage


def pytest_collection_modifyitems(items):
    """The longest go first, so that a run does not end with one worker waiting for another."""
    items.sort(key=lambda item: item.path.name not in LONGEST_TESTS)


def pytest_collection_finish():
    threadpoolctl.threadpool_limits(1)  # a plugin may have loaded NumPy before THREADS were set
    gc.freeze()  # the libraries need never be searched


@pytest.fixture(scope="session")
def libraries_stay_imported(tmp_path_factory):
    """pytester undoes a test's imports, which libraries do not survive.

    NumPy and numba cannot be imported twice, and no package's version can be read once the finder
    that importlib_metadata installs is gone.
    """
    temporary = str(tmp_path_factory.getbasetemp())

    def forget_temporary_modules(snapshot):
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(temporary):
                del sys.modules[name]

    restore_paths = SysPathsSnapshot.restore

    def keep_finders(snapshot):
        finders = sys.meta_path.copy()
        restore_paths(snapshot)
        sys.meta_path[:] = finders

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SysModulesSnapshot, "restore", forget_temporary_modules)
        patch.setattr(SysPathsSnapshot, "restore", keep_finders)
        yield


@pytest.fixture
def pytester(libraries_stay_imported, pytester, monkeypatch):
    """With the real home folder, where PyTensor keeps what it has compiled."""
    monkeypatch.setenv("HOME", HOME)
    return pytester
