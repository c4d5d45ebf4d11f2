"""report.html, as headless Chromium shows it."""

import csv
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

from jaxssl.report import page as pages
from jaxssl.report.confusion import confusion

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking"
FLAGS += " disable-component-update disable-sync dump-dom"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.images, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.images += [dict(attributes)["src"]] if tag == "img" else []

    def handle_data(self, data):
        self.text.append(data.strip())


@pytest.fixture(scope="module")
def report(fitted, command, tmp_path_factory):
    workdir = shutil.copytree(fitted, tmp_path_factory.mktemp("report") / "run")
    assert command("report", workdir) == 0
    return workdir / "report.html"


def assert_whole(page):
    assert len(page.images) > 24
    assert all(source.startswith("data:image/png;base64,") for source in page.images)
    assert {"<img src=x>één", "Least certain", "Given labels that look wrong"} <= set(page.text)


def test_the_page_is_self_contained_and_names_stay_text(report):
    assert_whole(Page(report.read_text(encoding="utf-8")))


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")
def test_chromium_reads_it_the_same_way(report, tmp_path):
    flags = [*FLAGS.split(), f"user-data-dir={tmp_path}", *["no-sandbox"] * (os.geteuid() == 0)]
    arguments = [BROWSER, *(f"--{flag}" for flag in flags), report.as_uri()]
    assert_whole(Page(subprocess.check_output(arguments, encoding="utf-8", timeout=120)))


def test_a_trained_run_shows_its_samples_and_test_set(finished, command, tmp_path):
    workdir = shutil.copytree(finished[0], tmp_path / "run")
    assert command("report", workdir) == 0
    text = Page((workdir / "report.html").read_text(encoding="utf-8")).text
    accuracy = 100 - finished[1].summary["test_error"]
    assert "Samples" in text
    assert any(line.startswith(f"On 450 test examples: accuracy {accuracy:.1f} %") for line in text)


def test_confusion_by_hand():
    found = confusion(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1]), "abc", "rows")
    assert [[count for count, _ in cells] for _, cells in found["rows"]] == [
        [2, 1, 0],
        [0, 1, 0],
        [0, 0, 0],
    ]
    assert (found["accuracy"], found["balanced"]) == pytest.approx((75, 250 / 3))


def test_galleries_from_a_sample_name_the_right_examples(fitted, monkeypatch):
    monkeypatch.setattr(pages, "_SEARCHED", 7)
    monkeypatch.setattr(pages, "render", lambda _, **values: values)
    cards = pages.page(fitted)["galleries"]["Least certain"]
    with (fitted / "predictions.csv").open(encoding="utf-8", newline="") as file:
        confidence = {row["path"]: row["confidence"] for row in csv.DictReader(file)}
    expected = [float(confidence[card["name"]]) for card in cards]
    assert len(cards) == 7
    assert [card["confidence"] for card in cards] == pytest.approx(expected, abs=1e-3)
