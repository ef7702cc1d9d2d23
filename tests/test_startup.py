"""Importing compiles nothing, and an install works without a writable folder."""

import shutil

from support import ROOT, python


def test_importing_and_registering_compile_nothing():
    script = """
        import sys, duckdb_subout
        duckdb_subout.connect()
        assert "numba" not in sys.modules
        from numba.core.dispatcher import Dispatcher
        import duckdb_subout.extension.functions
        kernels = [
            value
            for name, module in list(sys.modules.items()) if name.startswith("duckdb_subout.")
            for value in vars(module).values() if isinstance(value, Dispatcher)
        ]
        print(len(kernels) > 0, sum(len(kernel.signatures) for kernel in kernels))
    """
    assert python(script).stdout.split() == ["True", "0"]


def test_a_read_only_install_compiles_in_memory_and_says_so(tmp_path):
    package = tmp_path / "duckdb_subout"
    shutil.copytree(ROOT / "duckdb_subout", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "sql", package / "sql")
    # Permissions do not stop root, but nobody can make a folder where a file is.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    script = """
        import numpy as np, duckdb_subout
        from duckdb_subout.mining import scaling
        duckdb_subout.connect()
        print(duckdb_subout.__file__, scaling.apply(np.ones((1, 1)), scaling.unscaled(1))[0, 0])
    """
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    done = python(script, cwd=tmp_path, **folders)
    assert done.stdout.split() == [str(package / "__init__.py"), "1.0"]
    assert done.stderr.count("compiling") == 1
    assert list(tmp_path.rglob("*.nbi")) == []
