"""20 Newsgroups as GloVe tokens, as in Kumar et al. (2018); or as texts, for an encoder."""

import io
import re
from collections import Counter

import numpy as np

from macso.data.members import Members
from macso.data.prepared import Array
from macso.data.writer import Writer
from macso.system.errors import UserError
from macso.system.files import write_json

WORDS, LENGTH, POSTS, VALIDATION = 20_000, 1000, 19_997, 900
WORD = re.compile(r"""[^!"#$%&()*+,\-./:;<=>?@\[\\\]^_`{|}~\s]+""")  # as Keras splits text
# Lines of a quoted post's header, or of a FAQ's second one, that name a group.
QUOTED_HEADER = re.compile(
    r"(?im)^[^\w\n]*(newsgroups|xref|followup-to|path|\S*archive-name):.*\n?"
)


def body(post: bytes) -> str:
    """What follows the first blank line. The header names the group, which is the label."""
    return io.StringIO(post.decode("latin-1"), newline=None).read().partition("\n\n")[2]


def tokens_of(texts: list[list[str]], vocabulary: dict[str, int]) -> Array:
    tokens = np.zeros((len(texts), LENGTH), np.int32)  # 0 pads
    for row, text in zip(tokens, texts, strict=True):
        kept = [vocabulary[word] for word in text if word in vocabulary][-LENGTH:]
        row[LENGTH - len(kept) :] = kept
    return tokens


def words_of(text: str) -> list[str]:
    return WORD.findall(text.lower())


def read(members: Members, out: Writer, glove: Members | None = None) -> None:
    posts = dict(sorted((name, body(post())) for name, post in members))
    groups = [name.split("/")[0] for name in posts]
    out.classes = sorted(set(groups))
    labels, bodies = np.searchsorted(out.classes, groups), list(posts.values())
    out.official = (len(posts), len(out.classes)) == (POSTS, 20)

    # One split for every seed, since the vocabulary must come from training posts alone.
    order = np.random.RandomState(0).permutation(len(posts))
    test_start = len(posts) - len(posts) // 5
    val_start = test_start - len(posts) * VALIDATION // POSTS
    splits = dict(
        zip(("train", "val", "test"), np.split(order, [val_start, test_start]), strict=True)
    )
    if glove is None:
        for split, rows in splits.items():
            out.add_texts(
                split, [QUOTED_HEADER.sub("", bodies[row]).strip() for row in rows], labels[rows]
            )
        return

    texts = list(map(words_of, bodies))
    common = Counter(word for row in splits["train"] for word in texts[row]).most_common(WORDS - 1)
    vocabulary = {word: number for number, (word, _) in enumerate(common, start=1)}
    tokens = tokens_of(texts, vocabulary)
    for split, rows in splits.items():
        out.add(split, tokens[rows], labels[rows])
    vectors, complete = _vectors(glove, vocabulary)
    np.save(out.folder / "embeddings.npy", vectors)
    write_json(out.folder / "vocabulary.json", list(vocabulary))
    out.official &= complete


def _vectors(glove: Members, vocabulary: dict[str, int]) -> tuple[Array, bool]:
    """Zeros for the words that GloVe lacks; and whether the file is the whole of GloVe."""
    lines = glove.load(name := "glove.6B.100d.txt")[name].splitlines()
    glove.current = name
    vectors = np.zeros((len(vocabulary) + 1, 100), np.float32)
    for number, line in enumerate(lines, start=1):
        if line.rstrip().count(b" ") != 100:
            raise UserError(f"line {number} is not a word and 100 numbers")
        word, _, values = line.partition(b" ")
        if row := vocabulary.get(word.decode()):
            vectors[row] = np.array(values.split(), np.float32)
    if not vectors.any():
        raise UserError("it has none of the posts' words")
    return vectors, len(lines) in (400_000, 400_001)  # one copy adds <unk>
