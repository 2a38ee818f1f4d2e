"""Tests that figures never draw Chinese or Japanese names as empty boxes."""

import warnings

import pytest
from matplotlib import font_manager

from macso.report.figures import fonts
from macso.report.figures.style import panels, save, styled


def drawn(path):
    """Save a figure with such names. Return the key for its caption, and its texts."""
    fonts._families_for.cache_clear()
    with styled(), warnings.catch_warnings(action="error"):  # A missing glyph gives a warning.
        figure, (ax,) = panels(1)
        ax.set_xticks([0, 1], ["猫", "いぬ"])
        ax.set_title("方法 Δ 猫")
        key = fonts.make_legible(figure)
        save(figure, path / "figure.png", path / "figure.pdf")
    return key, [ax.get_title(), *(label.get_text() for label in ax.get_xticklabels())]


def test_an_installed_font_is_used(tmp_path):
    if fonts._families_for(frozenset("猫い"))[1]:
        pytest.skip("needs a CJK font")
    assert drawn(tmp_path) == ("", ["方法 Δ 猫", "猫", "いぬ"])


def test_without_a_font_names_get_numbers_and_a_key(tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    key, texts = drawn(tmp_path)
    fonts._families_for.cache_clear()
    assert texts == ["[3] Δ [1]", "[1]", "[2]"] and "[1] is 猫, [2] is いぬ, [3] is 方法" in key
