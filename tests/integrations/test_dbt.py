"""The example project, built by real dbt in a process of its own."""

import os
import shutil
import subprocess
import sys

import duckdb
import pytest
from support import ROOT

import duckdb_subout

pytest.importorskip("dbt.adapters.duckdb")

EXAMPLES = ROOT / "examples"


@pytest.fixture
def project(tmp_path):
    built = shutil.ignore_patterns("target", "logs", "bank.duckdb*")
    folder = shutil.copytree(EXAMPLES / "dbt", tmp_path / "dbt", ignore=built)
    with duckdb.connect(folder / "bank.duckdb") as con:
        con.execute((EXAMPLES / "bank.sql").read_text("utf-8"))
    return folder


def dbt(project, *arguments):
    command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *arguments]
    environment = os.environ | {"DO_NOT_TRACK": "1", "DBT_PROFILES_DIR": str(project)}
    return subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)


def test_the_example_builds_tables_that_plain_duckdb_reads(project):
    run = dbt(project, "build")
    assert run.returncode == 0 and "PASS=10" in run.stdout, run.stdout + run.stderr
    with duckdb.connect(project / "bank.duckdb", read_only=True) as con:
        top = con.sql("SELECT customer_id FROM customer_outliers ORDER BY outlier_rank LIMIT 20")
        planted = [customer for (customer,) in top.fetchall() if customer % 150 == 0]
        assert len(planted) >= 15
        assert con.sql("SELECT count(*) FROM payment_scores").fetchall() == [(36000,)]
        stored = con.sql("FROM segments ORDER BY cluster_id").fetchall()
        live = "FROM subout.clusters('customers', 'customer_id') ORDER BY cluster_id"
        assert stored and stored == duckdb_subout.register(con).sql(live).fetchall()


def test_the_profile_can_name_another_catalog_and_a_broken_load_fails_its_test(project):
    with (project / "profiles.yml").open("a") as profile:
        profile.write("          config: {catalog: mining}\n")
    for path in project.rglob("*.sql"):
        path.write_text(path.read_text().replace("subout.", "mining."))
    with duckdb.connect(project / "bank.duckdb") as con:
        con.execute("UPDATE payments SET amount = amount * 100 WHERE day = DATE '2026-03-30'")
    run = dbt(project, "build", "--select", "payment_model", "latest_payments")
    assert run.returncode == 1 and "PASS=2" in run.stdout, run.stdout + run.stderr
    assert "FAIL 1 no_drift_latest_payments" in run.stdout


def test_an_unknown_setting_is_refused():
    from duckdb_subout.integrations.dbt import Plugin

    with pytest.raises(duckdb_subout.SuboutError, match="no setting 'catalogue'"):
        Plugin("subout", {"catalogue": "mining"})
