"""The report in headless Chromium, opened from a file with the network off."""

import os
import shutil

import pytest

from duckdb_subout.report import write_report

pytest.importorskip("plotly")
webdriver = pytest.importorskip("selenium.webdriver")

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --window-size=1400,1200"
)
SCRIPT = "</script><script>window.ran=1</script>"
IMAGE = "<img src=x onerror='window.ran=1'>"
LINK = '=<a href="x">it\'s</a>'
PLAIN = "<b>$x$&lt;%{y}"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(flag)
    if is_root:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def show(browser, con, tmp_path):
    con.execute(
        "CREATE TABLE points AS SELECT i AS id, 10 * (i % 2) + sin(i) AS x,"
        " if(i = 7, 0, 10 * (i % 2)) + cos(3 * i) AS y FROM range(600) AS r(i)"
    )

    def opened(source, id, **options):
        write_report(con, source, tmp_path / "report.html", id, top=10, **options)
        browser.get((tmp_path / "report.html").as_uri())
        return browser

    yield opened
    # A script error, or a request that the page's policy had to block, would be logged.
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def find(page, selector):
    return page.find_elements("css selector", selector)


def texts(page, selector):
    return [element.get_attribute("textContent") for element in find(page, selector)]


def test_all_three_plots_are_drawn_with_no_request(show):
    page = show("points", "id")
    assert texts(page, "#label") == ["1. id = 7"]
    assert len(find(page, "#neighbourhood .scatterlayer .point")) == 601  # and the expected point
    assert find(page, "#scores .barlayer .point") and find(page, "#map .heatmaplayer image")
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_choosing_an_outlier_shows_its_values_and_reason(show, con):
    page = show("points", "id")
    ranked = con.sql(
        "SELECT reason, subspace, {'x': x, 'y': y} FROM subout.outliers('points', 'id')"
        " JOIN points USING (id) ORDER BY outlier_rank, id LIMIT 4"
    ).fetchall()
    find(page, "#ranking tbody tr")[2].click()
    for reason, subspace, values in ranked[2:]:
        assert texts(page, "#reason") == [reason]
        assert {*texts(page, "#neighbourhood .xtitle, #neighbourhood .ytitle")} == {*subspace}
        drawn = page.execute_script("return byId('neighbourhood').data.at(-1).x[0]")
        assert drawn == pytest.approx(values[texts(page, "#neighbourhood .xtitle")[0]], abs=1e-3)
        page.switch_to.active_element.send_keys(webdriver.Keys.ARROW_DOWN)


def test_a_wide_subspace_gets_a_full_panel_for_each_further_column(show, con):
    columns = ", ".join(
        f"10 * (id % 2) + sin({k} * id) + 30 * (id = 7)::INT AS c{k}" for k in "123"
    )
    con.execute(f"CREATE VIEW wide AS SELECT id, {columns} FROM points")
    page = show("wide", "id")
    assert len(find(page, "#neighbourhood .xtitle, #neighbourhood .x2title")) == 2
    assert len(find(page, "#neighbourhood .scatterlayer .point")) == 2 * 601


def test_the_filter_hides_other_rows(show):
    page = show("points", "id")
    find(page, "#filter")[0].send_keys("ID = 7 ")
    shown = [row.text for row in find(page, "#ranking tbody tr") if row.is_displayed()]
    assert len(shown) == 1 and "id = 7" in shown[0]


def test_markup_in_names_and_values_stays_text(show, con):
    quoted = [name.replace('"', '""') for name in (SCRIPT, LINK)]
    con.execute(
        f'CREATE TABLE "it\'s" AS SELECT $1 || id AS "{quoted[0]}", '
        f' if(x > 5, $2, $3) AS "{quoted[1]}", if(y > 5, $2, $3) AS "<!--" FROM points',
        [IMAGE, PLAIN, LINK],
    )
    page = show("it's", SCRIPT, title=SCRIPT, features=[LINK, "<!--"])
    page.execute_script("Plotly.Fx.hover('neighbourhood', [{curveNumber: 3, pointNumber: 0}])")
    assert page.title == SCRIPT and texts(page, "h1") == [SCRIPT]
    assert texts(page, "#label") == [f"1. {SCRIPT} = {IMAGE}7"]
    assert texts(page, "#neighbourhood .xtitle") in ([LINK], ["<!--"])
    assert {*texts(page, "#map .xtick")} == {LINK, "<!--"}
    assert {PLAIN, LINK} <= {*texts(page, "#neighbourhood text")}
    assert {PLAIN, LINK} <= {*texts(page, "#map .heatmap-label")}
    assert any(SCRIPT in text for text in texts(page, "#neighbourhood .hoverlayer text"))
    assert not find(page, "img, svg a") and page.execute_script("return window.ran") is None
