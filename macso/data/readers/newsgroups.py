"""Reads 20 Newsgroups as GloVe tokens, as in Kumar et al. (2018), or as texts for an encoder."""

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
# Header lines that name a group can occur in a body too: in a quoted post, or in a FAQ.
QUOTED_HEADER = re.compile(
    r"(?im)^[^\w\n]*(newsgroups|xref|followup-to|path|\S*archive-name):.*\n?"
)


def body(post: bytes) -> str:
    """Return a post without its header, which names the newsgroup and so reveals the label."""
    return io.StringIO(post.decode("latin-1"), newline=None).read().partition("\n\n")[2]


def tokens_of(texts: list[list[str]], vocabulary: dict[str, int]) -> Array:
    """Return the tokens of each text's last LENGTH known words, padded on the left."""
    tokens = np.zeros((len(texts), LENGTH), np.int32)  # the token 0 is padding
    for row, text in zip(tokens, texts, strict=True):
        kept = [vocabulary[word] for word in text if word in vocabulary][-LENGTH:]
        row[LENGTH - len(kept) :] = kept
    return tokens


def words_of(text: str) -> list[str]:
    return WORD.findall(text.lower())


def read(members: Members, out: Writer, glove: Members | None = None) -> None:
    """Add the posts as tokens if ``glove`` is given, and as texts otherwise."""
    posts = dict(sorted((name, body(post())) for name, post in members))
    groups = [name.split("/")[0] for name in posts]
    out.classes = sorted(set(groups))
    labels, bodies = np.searchsorted(out.classes, groups), list(posts.values())
    out.official = (len(posts), len(out.classes)) == (POSTS, 20)

    # All seeds share one split, since the vocabulary must come from training posts alone.
    order = np.random.RandomState(0).permutation(len(posts))
    test_start = len(posts) - len(posts) // 5
    val_start = test_start - len(posts) * VALIDATION // POSTS
    train, val, test = np.split(order, [val_start, test_start])
    splits = {"train": train, "val": val, "test": test}
    if glove is None:
        for split, rows in splits.items():
            cleaned = [QUOTED_HEADER.sub("", bodies[row]).strip() for row in rows]
            out.add_texts(split, cleaned, labels[rows])
        return

    texts = list(map(words_of, bodies))
    common = Counter(word for row in train for word in texts[row]).most_common(WORDS - 1)
    vocabulary = {word: number for number, (word, _) in enumerate(common, start=1)}
    tokens = tokens_of(texts, vocabulary)
    for split, rows in splits.items():
        out.add(split, tokens[rows], labels[rows])
    vectors, complete = _vectors(glove, vocabulary)
    np.save(out.folder / "embeddings.npy", vectors)
    write_json(out.folder / "vocabulary.json", list(vocabulary))
    out.official &= complete


def _vectors(glove: Members, vocabulary: dict[str, int]) -> tuple[Array, bool]:
    """Return each token's GloVe vector, and whether the GloVe file is complete.

    A word that GloVe lacks gets zeros.
    """
    name = "glove.6B.100d.txt"
    lines = glove.load(name)[name].splitlines()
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
    return vectors, len(lines) in (400_000, 400_001)  # one mirror's file adds a line for <unk>
