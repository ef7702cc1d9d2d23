"""Importing compiles nothing, and an install works without a writable folder."""

import json
import shutil

import numpy as np
from support import ROOT, python


def test_importing_and_registering_compile_nothing():
    script = """
        import sys, duckdb_subout
        duckdb_subout.connect()
        assert "numba" not in sys.modules
        from numba.core.dispatcher import Dispatcher
        import duckdb_subout.bridge.functions
        kernels = [
            value
            for name, module in list(sys.modules.items()) if name.startswith("duckdb_subout.")
            for value in vars(module).values() if isinstance(value, Dispatcher)
        ]
        print(len(kernels) > 0, sum(len(kernel.signatures) for kernel in kernels))
    """
    assert python(script).stdout.split() == ["True", "0"]


def test_a_read_only_install_compiles_in_memory(tmp_path):
    package = tmp_path / "duckdb_subout"
    shutil.copytree(ROOT / "duckdb_subout", package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "sql", package / "sql")
    # Permissions do not stop root, but nobody can make a folder where a file is.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    script = """
        import numpy as np, duckdb_subout
        from duckdb_subout.features import scaling
        duckdb_subout.connect()
        print(duckdb_subout.__file__, scaling.apply(np.ones((1, 1)), scaling.unscaled(1))[0, 0])
    """
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    done = python(script, cwd=tmp_path, **folders)
    assert done.stdout.split() == [str(package / "__init__.py"), "1.0"]
    assert done.stderr == ""
    assert list(tmp_path.rglob("*.nbi")) == []


def test_editing_a_callee_in_another_file_renews_the_cached_kernel(tmp_path):
    header = "from duckdb_subout.runtime.jit import helper, kernel\n"
    (tmp_path / "outer.py").write_text(
        f"{header}from inner import value\n@kernel\ndef answer(): return value()"
    )
    for number in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"{header}@helper\ndef value(): return {number}")
        done = python("import outer; print(outer.answer())", cwd=tmp_path)
        assert done.stdout.split() == [number]


def test_without_the_jit_the_answers_are_the_same():
    script = """
        import json, duckdb_subout, generate, support
        con = duckdb_subout.connect()
        support.load(con, "t", generate.shop(50))
        query = "SELECT is_outlier::INT, outlier_score FROM subout.outliers('t'{}) ORDER BY id"
        found = [con.sql(query.format(o)).fetchall() for o in ("", ", eps := 0.1, min_pts := 5")]
        print(json.dumps(found))
    """
    compiled, plain = (
        json.loads(
            python(script, cwd=ROOT / "tests", NUMBA_DISABLE_JIT=off).stdout.splitlines()[-1]
        )
        for off in "01"
    )
    np.testing.assert_allclose(np.array(plain, float), np.array(compiled, float), atol=1e-3)


def test_compiling_leaves_the_garbage_collector_as_it_was_even_if_it_fails():
    script = """
        import gc, pytest
        from duckdb_subout.runtime.jit import kernel
        for is_on in (True, False):
            gc.enable() if is_on else gc.disable()
            def halved(value): return value / 2
            halved.__module__ = "duckdb_subout.kernels.rows"
            assert (compiled := kernel(halved))(3) == 1.5
            with pytest.raises(Exception, match="truediv"):
                compiled("three")
            print(gc.isenabled())
    """
    assert python(script).stdout.split() == ["True", "False"]
