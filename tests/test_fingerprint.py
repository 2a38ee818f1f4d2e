"""Which edits of code count as changes."""

import pytest

from macso.study.fingerprint import fingerprint, forget

SOURCE = '''
"""Words."""
import torch
from helpers.inner import scale

class Loss(torch.nn.Module):
    def forward(self, x, *, power=2):
        return scale(x) ** power, f"{x!r:>{power}} and {power}"  # a comment
'''


@pytest.fixture
def of(tmp_path):
    (tmp_path / "helpers").mkdir()

    def after_writing(source=SOURCE, helper="def scale(x): return x", unused="a = 1"):
        for name, text in {
            "my_loss": source,
            "helpers/inner": helper,
            "helpers/other": unused,
        }.items():
            (tmp_path / f"{name}.py").write_text(text)
        forget()
        return fingerprint("my_loss", folders=(tmp_path,))

    return after_writing


def test_it_is_the_same_on_every_python(of):
    assert of() == "aa6f2876cb8c"  # as Python 3.11, 3.12 and 3.13 all give it


def test_words_layout_and_unused_files_do_not_count(of):
    reworded = SOURCE.replace("Words", "Others").replace("a comment", "b").replace("(x)", "( x\n)")
    assert of(reworded, unused="a = 2") == of()


def test_code_and_helpers_count(of):
    edits = [of(), of(SOURCE.replace("=2", "=3")), of(helper="def scale(x): return -x")]
    assert len(set(edits)) == 3
