import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import mlpcli
from mlpcli.reports.page import write_training_report
from tests.evaluation.helpers import get_pipeline, get_training_result, make_table
from tests.helpers import CONFIGS, ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SCRIPT, IMAGE = "<script>alert(1)</script>", "<img src=x onerror=alert(1)>"
PHONE_WIDTH, PRINT_WIDTH = 360, 670


def read_text(path, section="main"):
    """Return the words of the page's `main` element, or of the section with that id."""
    pattern = "<main>.*</main>" if section == "main" else f'<section id="{section}".*?</section>'
    html = re.search(pattern, Path(path).read_text(), re.DOTALL)[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?(bdi|q)>", "", html))).split())


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def test_binary_report_states_the_scores_of_the_evaluation(write_file):
    model = mlpcli.Model(get_pipeline("status"))
    frame = make_table("status", 300, seed=1)
    evaluation = model.evaluate(frame, threshold=0.05, report="report.html")
    summary, scores = read_text("report.html", "summary"), evaluation.metrics
    assert summary.startswith("The model beats a baseline") and "relies most on length" in summary
    assert f"Of the flagged rows {scores['precision']:.0%} are bad" in summary
    assert f"most frequent class is right for {(frame['status'] == 'good').mean():.0%}" in summary
    assert "0.05 chosen" in read_text("report.html", "thresholds")
    assert evaluation.importance == []  # it was computed for the report alone


def test_training_report_says_how_it_was_measured(write_file):
    result = get_training_result("price")
    write_training_report(result, [], Path("report.html"), 1)
    summary = read_text("report.html", "summary")
    assert f"{result.summary.scored_row_count} rows held out" in summary and "random rows" in summary
    assert f"off by {result.scores['mae'].value:.2f}" in summary
    assert "90%" in read_text("report.html", "intervals") and "gloss" in read_text("report.html", "effects")
    assert "finish 3 categories" in read_text("report.html", "columns")
    write_training_report(result, [], Path("again.html"), 2)
    assert Path("again.html").read_bytes() == Path("report.html").read_bytes()


def test_report_does_not_praise_a_useless_or_untested_model(run_mlp):
    frame = make_table("price", 200, seed=1).with_columns(pl.col("price").shuffle(0))
    mlpcli.Model(get_pipeline("price")).evaluate(frame, report="report.html")
    assert read_text("report.html").startswith("The model does no better than a baseline")
    Path("net.yaml").write_text("layers: [{size: 1, activation: sigmoid}]\ntraining: {epochs: 3}")
    target = pl.read_csv(CONFIGS / "xor.csv").columns[-1]
    run_mlp("train", "net.yaml", CONFIGS / "xor.csv", "--target", target, "--report", "report.html", "--threads", 1)
    assert read_text("report.html").startswith("The model was not tested on new rows")


def test_report_warns_without_quoting_cells(run_mlp):
    mlpcli.Model(get_pipeline("kind")).save("model.safetensors")
    frame = make_table("kind", 200, seed=1).with_columns(pl.col("noise") + 2, id=pl.lit("secret id"))
    frame[0, "finish"], frame[1, "kind"], frame[2, "length"] = "secret finish", "secret kind", 98765.0
    Path("rows.csv").write_text("secret title\n\n" + frame.write_csv())
    stderr = run_mlp("evaluate", "model.safetensors", "rows.csv", "--report", "report.html").stderr
    assert all(cell in stderr for cell in ("secret finish", "secret kind", "98765"))
    page, summary = Path("report.html").read_text(), read_text("report.html", "summary")
    assert "secret" not in page and "98765" not in read_text("report.html")
    assert all(words in summary for words in ("never seen in training", "outside the training range", "does not know"))
    assert "noise" in read_text("report.html", "drift")


@pytest.mark.parametrize("name", ["binary", "two_targets", "plain"])
def test_report_of_a_format_1_model_on_few_rows(write_file, name):
    model, frame = (
        mlpcli.load(ROOT / f"tests/released/1/{name}.safetensors"),
        pl.read_csv(ROOT / "tests/released/1/rows.csv"),
    )
    if isinstance(model.inputs, int):
        frame = pl.DataFrame(np.eye(5, model.inputs))
    targets = model.predict(frame, row_sums=False)
    targets = (targets[["prediction"]] if model.classes else targets).rename(lambda column: f"actual_{column}")
    model.evaluate(frame.hstack(targets), targets.columns, report="report.html")
    assert "a table of 5 rows" in read_text("report.html") and 'id="drift"' not in Path("report.html").read_text()


@pytest.mark.parametrize(("class_count", "column_count"), [(2, 300), (4, 3), (30, 3), (0, 3)])
def test_page_is_inert_and_fits_a_phone_and_paper(browser, write_file, class_count, column_count):
    rng = np.random.default_rng(0)
    labels = [SCRIPT, "تصنيف طويل", "W" * 80, *(f"类别 {index}" for index in range(27))][:class_count]
    x = rng.normal(size=(300, column_count - 1))
    ranks, side = x[:, 0].argsort().argsort(), np.where(x[:, 0] > 0, SCRIPT, "W" * 80)
    frame = pl.DataFrame(x, [f"{'long_name_' * 6}{index}" for index in range(column_count - 1)])
    y_true = np.array(labels)[ranks * class_count // 300] if labels else x[:, 0] * 1e12
    frame = frame.with_columns(pl.Series(IMAGE, side), pl.Series("</title>R&D", y_true))
    last_layer = f"{{size: {class_count}, activation: softmax}}" if labels else "{size: 1}"
    spec = write_file("net.yaml", f"layers: [{last_layer}]\ntraining: {{epochs: 20, learning_rate: 0.1}}")
    mlpcli.train(frame, "</title>R&D", spec=spec, report="report.html", threads=1)

    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(url := Path("report.html").resolve().as_uri())
    assert events == [url] and page.locator("script, img, link, a").count() == 0
    assert page.title().startswith("Predicting </title>R&D")
    assert IMAGE in page.locator("main").text_content() and (
        not labels or SCRIPT in page.locator("#classes").inner_text()
    )
    assert page.locator("#accuracy svg").count() == (1 if class_count > 2 else 2)
    for media, width in (("screen", PHONE_WIDTH), ("print", PRINT_WIDTH)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert 1 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 6
    page.close()
