"""The report in headless Chromium and Firefox, opened from a file."""

import csv
import itertools
import os
import shutil

import pytest
from support import eventually

import duckdb_subout
from duckdb_subout.report import write_report

pytest.importorskip("plotly")
webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
)
SCRIPT = "</script><script>window.ran=1</script>"
IMAGE = "=<img src=x onerror='window.ran=1'>"
LINK = '@<a href="x">it\'s</a>'
PLAIN = "<b>$x$&lt;%{y}"
ALERTS, CHOSEN = "#alerts li:not([hidden])", "#alerts .chosen"
# Rows 7 and 8 are wrong in x, 9 in extra, and 10 in its kind; 11 is far out in three columns.
TABLES = """
    CREATE TABLE points AS SELECT
        i AS id, (10 * (i % 2) + sin(i) + CASE i WHEN 7 THEN 900 WHEN 8 THEN -700 ELSE 0 END) AS x,
        round(exp(3 + 3 * cos(3 * i)) * if(i = 9, 1e6, 1), 2) AS extra,
        'a rather long name of kind ' || (i % 8 + (i = 10)::INT) AS kind, 'zone ' || i % 8 AS zone,
        10 * (i % 2) + cos(7 * i) + 5 * (i = 11)::INT AS a, 1e7 * (i % 2) + 1e6 * sin(5 * i) AS b,
        i % 3 AS c, i % 2 AS d, sin(11 * i) AS e
    FROM range(900) AS r(i);
    CREATE TABLE sound AS SELECT i AS id, sin(i) AS x, cos(3.3 * i) AS y FROM range(300) AS r(i);
    CREATE TABLE cards AS SELECT
        i AS id, if(i < 15, 7, hash(i) % 60) AS card, 10 + hash(i, 1) % 3000 / 100 AS amount,
        TIMESTAMP '2026-01-01' + to_minutes(if(i < 15, 300000 + i, hash(i, 2) % 400000)::INT)
            AS "at"
    FROM range(3000) AS r(i);
"""


def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [
        *FLAGS.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        *["--no-sandbox"] * is_root,
    ]:
        options.add_argument(flag)
    preferences = {"profile.default_content_setting_values.automatic_downloads": 1}
    options.add_experimental_option(
        "prefs", preferences | {"download.default_directory": downloads}
    )
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox")
    options.add_argument("-headless")
    for name, value in {"folderList": 2, "dir": downloads, "alwaysOpenPanel": False}.items():
        options.set_preference(f"browser.download.{name}", value)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder, names = (
        tmp_path_factory.mktemp("reports"),
        [n.replace('"', '""') for n in (SCRIPT, LINK)],
    )
    with duckdb_subout.connect() as con:
        con.execute(TABLES)
        con.execute(
            f'CREATE TABLE hostile AS SELECT $1 || id AS "{names[0]}",'
            f' if(id % 2 = 0, $2, $3) AS "{names[1]}", if(id % 2 = 0 OR id = 7, $2, $3) AS "<!--"'
            " FROM points",
            [IMAGE, PLAIN, LINK],
        )
        for name, id, options in (
            ("points", "id", {"top": 30}),
            ("sound", None, {"top": 5}),
            ("cards", "id", {"top": 20, "entity": "card", "time": "at"}),
            ("hostile", SCRIPT, {"top": 5, "title": SCRIPT}),
        ):
            write_report(con, name, folder / f"{name}.html", id, **options)
    return folder


@pytest.fixture(
    scope="module",
    params=[(chromium, "chromedriver"), (firefox, "geckodriver")],
    ids=["chromium", "firefox"],
)
def browser(request, tmp_path_factory):
    start, driver = request.param
    if not (shutil.which(start.__name__) and shutil.which(driver)):
        pytest.skip(f"needs {start.__name__} and {driver} on PATH")
    downloads = tmp_path_factory.mktemp("downloads")
    with start(str(downloads)) as opened:
        opened.downloads = downloads
        yield opened


@pytest.fixture
def show(browser, reports):
    def opened(name, fragment="", width=1280):
        browser.set_window_size(width, 720)
        browser.get("about:blank")
        browser.get((reports / f"{name}.html").as_uri() + fragment)
        return browser

    yield opened
    if browser.name != "firefox":  # a script error, or a request that was blocked, would be logged
        assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def find(page, selector):
    return page.find_elements("css selector", selector)


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((own) => own.textContent)"
    return page.execute_script(script, selector)


def downloaded(page, button, pattern):
    find(page, button)[0].click()
    eventually(lambda: any(path.stat().st_size for path in page.downloads.glob(pattern)))
    (path,) = page.downloads.glob(pattern)
    content = path.read_bytes()
    path.unlink()
    return content


def exported(page, name):
    content = downloaded(page, f"#{name} .export", f"{name}.csv")
    return list(csv.reader(content.decode("utf-8-sig").splitlines()))


def test_it_opens_with_findings_and_they_lead_to_their_alerts(show):
    page = show("points")
    assert texts(page, "section:not([hidden]) h2")[:3] == ["Findings", "Alerts", "Suspect cells"]
    assert {*texts(page, f"{ALERTS} b")} >= {"id = 7", "id = 8", "id = 9", "id = 10"}
    (line,) = (own for own in find(page, "#findings li") if "id = 10 " in own.text)
    line.find_element("css selector", "button").click()
    assert texts(page, f"{ALERTS} b") == texts(page, f"{CHOSEN} h3") == ["id = 10"]
    assert texts(page, "#alerts [aria-selected=true] p") == texts(page, f"{CHOSEN} .reason")
    assert texts(page, f"{CHOSEN} td:nth-child(3):not(:empty)") == ["a rather long name of kind 2"]
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_columns_name_filters_by_that_column_and_the_details_follow(show):
    page = show("points")
    (words,) = find(page, "#alerts .words")
    words.send_keys("X")
    assert sorted(texts(page, f"{ALERTS} b")) == ["id = 7", "id = 8"]
    assert texts(page, f"{CHOSEN} h3") == texts(page, f"{ALERTS} b")[:1]
    assert sorted(row[0] for row in exported(page, "alerts")) == ["7", "8", "id"]
    words.send_keys("yz")
    assert not find(page, CHOSEN)[0].is_displayed() and "None matches." in texts(page, ".count")
    for typed, label in (("7", "id = 7"), ("most 8361046", "id = 9"), ("", "id = 9")):
        words.send_keys(Keys.BACKSPACE * 20, typed)
        assert texts(page, f"{ALERTS} b")[: None if typed else 1] == [label]
    find(page, "#alerts option[value=extra]")[0].click()
    assert texts(page, f"{ALERTS} b") == texts(page, f"{CHOSEN} h3") == ["id = 9"]


def test_the_keyboard_moves_through_the_list_and_a_link_opens_the_chosen_alert(show):
    page = show("points")
    find(page, "#alerts .all")[0].click()
    labels = texts(page, f"{ALERTS} b")
    find(page, "#alerts .words")[0].send_keys(Keys.ARROW_DOWN)
    for key, place in ((Keys.ARROW_DOWN, 1), (Keys.PAGE_DOWN, 11), (Keys.HOME, 0), (Keys.END, 29)):
        page.switch_to.active_element.send_keys(key)
        assert texts(page, f"{CHOSEN} h3") == [labels[place]]
    page.switch_to.active_element.send_keys(Keys.TAB)
    link = page.switch_to.active_element.get_attribute("href")
    assert link == page.current_url
    page = show("points", link[link.index("#") :])
    assert texts(page, f"{CHOSEN} h3") == labels[-1:] and find(page, CHOSEN)[0].is_displayed()
    page.execute_script("location.hash = 'alert=gone'")
    eventually(lambda: "does not list" in texts(page, "#alerts .count")[0])


def test_a_saved_picture_names_its_row_and_a_long_table_opens(show):
    page = show("points", "#alert=id%20%3D%209")
    page.execute_script(
        "const own = Plotly.toImage;"
        " Plotly.toImage = (figure, how) => own(window.saved = figure, how)"
    )
    assert downloaded(page, f"{CHOSEN} .save", "id-9.png").startswith(b"\x89PNG")
    assert page.execute_script("return saved.layout.title.text").startswith(
        "<b>id = 9</b><br>extra"
    )
    lines = f"{CHOSEN} tbody tr:not([hidden])"
    assert len(find(page, lines)) == 8 and texts(page, f"{CHOSEN} .more") == ["Show 1 more"]
    find(page, f"{CHOSEN} .more")[0].click()
    assert len(find(page, lines)) == 9


BOXES = """
    const boxes = (all) => [...all].map((own) => own.getBoundingClientRect().toJSON());
    const labels = (plot, more = "") =>
        [...plot.querySelectorAll(`.xtick text, .ytick text${more}`)].filter((t) => t.textContent);
    const isLevel = (own) => !/rotate\\([^0]/.test(own.getAttribute("transform"));
    return [...document.querySelectorAll(arguments[0])].map((plot) => ({
        plot: plot.getBoundingClientRect().toJSON(),
        titles: boxes(plot.querySelectorAll(".xtitle, .ytitle")),
        level: boxes(labels(plot, ", .heatmap-label text").filter(isLevel)),
        all: boxes(labels(plot)),
    }));
"""


def require_legible(page, selector, titles):
    plots = page.execute_script(BOXES, selector)
    for own in plots:
        assert len(own["titles"]) == titles and own["all"]
        for box in own["titles"] + own["all"]:
            assert (
                own["plot"]["left"] - 1 <= box["left"] and box["right"] <= own["plot"]["right"] + 1
            )
            assert (
                own["plot"]["top"] - 1 <= box["top"] and box["bottom"] <= own["plot"]["bottom"] + 1
            )
        for a, b in itertools.combinations(own["level"], 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) <= 1
    assert plots


@pytest.mark.parametrize("width", [1280, 500])
def test_no_label_overlaps_another_or_is_cut_off(show, width):
    page = show("points", width=width)
    find(page, "#alerts .all")[0].click()
    for line in find(page, ALERTS)[:7]:
        page.execute_script("arguments[0].click()", line)
        require_legible(page, f"{CHOSEN} .panels > div", 2)
    require_legible(page, "#map", 0)
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_a_sound_table_says_so_and_explains_its_row_numbers(show):
    page = show("sound")
    assert texts(page, "#summary.sound")[0].startswith("Nothing looks wrong in 300 rows")
    assert not find(page, ALERTS) and not find(page, "#findings")[0].is_displayed()
    assert "Rows are numbered from 1" in texts(page, "#alerts .about")[0]


def test_an_account_has_a_timeline_with_its_episode_marked(show):
    page = show("cards")
    assert texts(page, "#accounts li:not([hidden]) b") == ["card = 7"]
    assert len(find(page, "#accounts .scatterlayer .trace:last-child .point")) == 15
    assert find(page, "#accounts .shapelayer path")
    for name in ("accounts", "alerts"):
        assert texts(page, f"#{name} .xtitle, #{name} .ytitle") == ["at", "amount"]
    assert texts(page, f"{CHOSEN} h3")[0].endswith(", card = 7")
    assert texts(page, "#accounts th") == ["row", "at", "amount"]


def test_hostile_text_stays_text_in_the_page_and_in_its_exports(show):
    page = show("hostile")
    page.execute_script(
        "Plotly.Fx.hover(arguments[0], [{curveNumber: 1, pointNumber: 0}])",
        find(page, ".panels > div")[0],
    )
    assert page.title == SCRIPT and texts(page, "h1") == [SCRIPT]
    assert texts(page, f"{CHOSEN} h3") == [f"{SCRIPT} = {IMAGE}7"]
    assert {*texts(page, "#map .xtick")} == {LINK, "<!--"}
    assert {PLAIN, LINK} <= {*texts(page, ".panels text")} & {*texts(page, "#map .heatmap-label")}
    assert any(SCRIPT in text for text in texts(page, ".panels .hoverlayer text"))
    assert IMAGE.replace("'", "''") in texts(page, "#findings code")[0]
    assert [row[0] for row in exported(page, "alerts")] == [SCRIPT, f"'{IMAGE}7"]
    for name in ("findings", "cells"):
        _, line = exported(page, name)
        assert not any(cell.startswith(("=", "@")) for cell in line)
    assert not find(page, "img, svg a") and page.execute_script("return window.ran") is None
