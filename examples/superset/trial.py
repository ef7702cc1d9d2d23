"""Try the SQLAlchemy plugin in a real Superset: SQL Lab, a chart, and sixteen requests at once.

    pip install -r examples/superset/requirements.txt .
    python examples/superset/trial.py chart.png

Superset listens on loopback, keeps its state in a temporary folder, and is stopped at the end.
The screenshot needs chromium and chromedriver on PATH; leave out the file name to skip it.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

import duckdb_subout

DATASET = """SELECT c.profession, o.*
FROM customers AS c JOIN subout.outliers('spending', 'customer_id') AS o USING (customer_id)"""
SPENDING = """CREATE VIEW spending AS
SELECT customer_id, profession, median(amount) AS amount, median(hour) AS hour
FROM payments JOIN customers USING (customer_id) GROUP BY ALL"""
TOP = f"SELECT customer_id, reason FROM ({DATASET}) AS t ORDER BY outlier_rank, customer_id LIMIT 5"
METRIC = {"expressionType": "SQL", "sqlExpression": "count_if(outlier_rank <= 50)", "label": "top"}
BARS = f"SELECT profession, {METRIC['sqlExpression']} FROM ({DATASET}) GROUP BY ALL"
BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --window-size=1400,900"
)


def make_bank(path):
    """Create the database, and return what Superset should answer."""
    with duckdb_subout.connect(path) as con:
        con.execute((Path(__file__).parent.parent / "bank.sql").read_text("utf-8"))
        con.execute(SPENDING)
        return con.sql(TOP).fetchall(), dict(con.sql(BARS).fetchall())


@contextmanager
def superset(folder, password):
    """A running Superset with one administrator. Yields its address."""
    config = folder / "superset_config.py"
    config.write_text("WTF_CSRF_ENABLED = False\nRATELIMIT_ENABLED = False\n")
    environment = os.environ | {
        "SUPERSET_HOME": str(folder),
        "SUPERSET_CONFIG_PATH": str(config),
        "SUPERSET_SECRET_KEY": secrets.token_hex(32),
        "SCARF_ANALYTICS": "false",
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = Path(sys.executable).with_name("superset")
    admin = "--username admin --firstname admin --lastname admin --email admin@example.org"
    for step in ("db upgrade", f"fab create-admin {admin} --password {password}", "init"):
        subprocess.run([program, *step.split()], env=environment, check=True, stdout=sys.stderr)
    command = [program, "run", "--host", "127.0.0.1", "--port", str(port), "--with-threads"]
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as server:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def client(address, password):
    """A function that posts to Superset's API, once the server answers."""
    with requests.Session() as patient:
        patient.mount(address, HTTPAdapter(max_retries=Retry(60, backoff_factor=1, backoff_max=2)))
        patient.get(f"{address}/health").raise_for_status()
    headers = {}

    def post(path, **body):
        reply = requests.post(f"{address}/api/v1/{path}", json=body, headers=headers, timeout=300)
        assert reply.ok, f"{path}: {reply.text}"
        return reply.json()

    login = post("security/login", username="admin", password=password, provider="db")
    headers["Authorization"] = f"Bearer {login['access_token']}"
    return post


def screenshot(address, password, chart, path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in BROWSER_FLAGS.split():
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as page:
        page.implicitly_wait(120)
        page.get(f"{address}/login/")
        page.find_element("id", "username").send_keys("admin")
        page.find_element("id", "password").send_keys(password + webdriver.Keys.ENTER)
        WebDriverWait(page, 120).until(lambda _: "/login" not in page.current_url)
        page.get(f"{address}/explore/?slice_id={chart}")
        page.find_element("css selector", ".chart-container canvas")
        webdriver.ActionChains(page).pause(3).perform()  # the bars grow in
        page.save_screenshot(path)


def make_chart(post, database):
    """Save a bar chart on a virtual dataset. Returns the ids of both."""
    names = {"table_name": "customer_outliers", "schema": "main"}
    dataset = post("dataset/", database=database, sql=DATASET, **names)["id"]
    kind = {"viz_type": "echarts_timeseries_bar"}
    form = kind | {"datasource": f"{dataset}__table", "x_axis": "profession", "metrics": [METRIC]}
    source = {"datasource_id": dataset, "datasource_type": "table"}
    title = "Top 50 outliers by profession"
    chart = post("chart/", slice_name=title, params=json.dumps(form), **kind, **source)
    return dataset, chart["id"]


def trial(address, password, folder, picture):
    post = client(address, password)
    top, bars = make_bank(folder / "bank.duckdb")
    url = f"duckdb:///{folder / 'bank.duckdb'}?plugin=subout&access_mode=read_only"
    database = post("database/", database_name="bank", sqlalchemy_uri=url)["id"]
    rows = post("sqllab/execute/", database_id=database, sql=TOP, queryLimit=5)["data"]
    assert [(row["customer_id"], row["reason"]) for row in rows] == top, (rows, top)
    print("SQL Lab gives the same top rows as DuckDB")
    dataset, chart = make_chart(post, database)

    def chart_data(_):
        query = {"columns": ["profession"], "metrics": [METRIC]}
        source = {"id": dataset, "type": "table"}
        reply = post("chart/data", datasource=source, queries=[query], force=True)
        return {row["profession"]: row["top"] for row in reply["result"][0]["data"]}

    with ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(chart_data, range(48)))
    assert answers == [bars] * 48, (answers, bars)
    print(f"48 chart requests, 16 at a time, all give {bars}")
    if picture:
        screenshot(address, password, chart, picture)
        print(f"The chart is in {picture}")


def main(picture=None):
    password = secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as folder, superset(Path(folder), password) as address:
        trial(address, password, Path(folder), picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
