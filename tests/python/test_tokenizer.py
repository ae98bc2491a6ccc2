"""Wick's tokeniser against the `tokenizers` library."""

import json
import random
import unicodedata

import pytest
from text_harness import STYLES, file_of, gpt2, llama2, llama3, qwen, run_test_program, strings, tekken
from tokenizers import Regex, Tokenizer, normalizers
from tokenizers import pre_tokenizers as pre


def run(folder, file, requests, status=0):
    (folder / "tokenizer.json").write_bytes(file if isinstance(file, bytes) else file.encode())
    (folder / "requests.json").write_text(json.dumps(requests, ensure_ascii=False))
    return run_test_program(
        "tokenize_lines", folder / "tokenizer.json", folder / "requests.json", status=status
    )


def assert_agrees(folder, file, requests):
    """Each request is a text to encode or a list of ids to decode."""
    library = Tokenizer.from_str(file)
    lines = run(folder, file, requests).stdout.splitlines()
    for request, line in zip(requests, lines, strict=True):
        want = library.encode(request).ids if isinstance(request, str) else library.decode(request, False)
        agrees = json.loads(line) == want  # pytest would take long to show how two huge lists differ
        assert agrees, ascii(request)[:1000]


def changed(style, **parts):
    tokenizer = Tokenizer.from_str(file_of(style))
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    return tokenizer.to_str()


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
def test_each_style_encodes_and_decodes(style, tmp_path):
    library = Tokenizer.from_str(file_of(style))
    added = [token.content for token in library.get_added_tokens_decoder().values()]
    texts = [*strings(1000, 1, added), "a\0b"]
    rng = random.Random(2)
    noise = [rng.choices(range(library.get_vocab_size() + 5), k=rng.randrange(12)) for _ in range(500)]
    assert_agrees(tmp_path, file_of(style), texts + [library.encode(text).ids for text in texts[:200]] + noise)


def test_merges_may_be_written_as_lines(tmp_path):
    file = json.loads(file_of(gpt2))
    file["model"]["merges"] = ["#version: 0.2", *map(" ".join, file["model"]["merges"])]
    del file["model"]["type"]
    assert_agrees(tmp_path, json.dumps(file), strings(200, 3))


def test_tokens_are_parted_by_spaces_without_a_decoder(tmp_path):
    assert_agrees(tmp_path, changed(llama2, decoder=None), [[], [300], [1, 300, 301]])


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behaviour", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_each_kind_of_split(behaviour, invert, tmp_path):
    for pattern in (" ", Regex(r"\s|[a-f\u4e16]|\p{Han}"), Regex(r"\d*"), Regex(r"^.|o$|(?<=a)(?=z)")):
        # The prefix shows where each word starts.
        splits = pre.Sequence([pre.Split(pattern, behaviour, invert), pre.Metaspace(split=False)])
        assert_agrees(tmp_path, changed(llama2, normalizer=None, pre_tokenizer=splits), strings(60, 4))


def test_characters_have_the_librarys_classes(tmp_path):
    """Each class is replaced by a letter. Only long runs of ideographs and the empty planes are left out."""
    text = "".join(map(chr, [*range(0x80, 0x3400), *range(0xA000, 0xAC10), *range(0xF900, 0x20000)]))
    text += "".join(map(chr, [*range(0x2A6D0, 0x33500, 16), 0x2B739, 0x2EE5D, 0x2EE5E, 0x323AF]))
    classes = [r"\s", *(rf"\p{{{name}}}" for name in ("Lu", "Ll", "Lt", "Lm", "Lo", "M", "N", "P", "S"))]
    marks = [
        normalizers.Replace(Regex(rf"(?![a-z]){pattern}"), chr(ord("a") + i))
        for i, pattern in enumerate(classes)
    ]
    rest = normalizers.Replace(Regex("[^a-z]"), "z")
    assert_agrees(tmp_path, changed(gpt2, normalizer=normalizers.Sequence([*marks, rest])), [text])
    digits = pre.Sequence([pre.Digits(True), pre.ByteLevel(True, use_regex=False)])
    assert_agrees(tmp_path, changed(gpt2, pre_tokenizer=digits), [text])


@pytest.mark.parametrize("form", ["NFC", "NFKD"])
def test_normal_forms_are_the_librarys(form, tmp_path):
    characters = map(chr, [*range(0x80, 0xD800), *range(0xF900, 0x20000), *range(0x2F800, 0x2FA20)])
    changing = [c for c in characters if unicodedata.decomposition(c) or unicodedata.category(c)[0] == "M"]
    changing += map(chr, [0x10EFD, 0x1E030, 0x1E08F, 0x1CCD6, 0x113C5])  # from Unicode 15 and 16
    texts = [f"a\u0345{c}\u0334 {unicodedata.normalize('NFD', c)}" for c in changing]
    batches = ["".join(texts[at : at + 50]) for at in range(0, len(texts), 50)]
    assert_agrees(tmp_path, changed(qwen, normalizer=getattr(normalizers, form)()), batches)


@pytest.mark.parametrize(
    ("style", "unit"),
    [(llama2, "thequick"), (llama3, "thequick"), (llama3, " "), (tekken, "Q"), (qwen, "\u0307\u0323")],
)
def test_one_huge_word(style, unit, tmp_path):
    """Quadratic work would take minutes."""
    assert_agrees(tmp_path, file_of(style), [unit * (2**18 // len(unit.encode())) + "!"])


def split_by(regex):
    return {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}


DOUBLING = {"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"}
STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 1}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("model.type", "Unigram", "does not support Unigram tokenisers"),
        ("model", {"max_input_chars_per_word": 100}, "does not support WordPiece"),
        ("model.dropout", 0.1, '"dropout"'),
        ("model.end_of_word_suffix", "</w>", '"end_of_word_suffix"'),
        ("model.novelty", True, 'the option "novelty" of BPE'),
        ("truncation", {"max_length": 4}, '"truncation"'),
        ("version", "2.0", "version 2.0"),
        ("normalizer", {"type": "Precompiled"}, "the normaliser Precompiled"),
        ("pre_tokenizer", {"type": "Whitespace"}, "the pre-tokeniser Whitespace"),
        ("post_processor", {"type": "RobertaProcessing"}, "the post-processor RobertaProcessing"),
        ("decoder", {"type": "CTC"}, "the decoder CTC"),
        ("decoder", {"type": "Sequence", "decoders": [{"type": "Fuse"}, STRIP]}, '"stop" of Strip'),
        ("decoder", {"type": "Sequence", "decoders": [{"type": "Fuse"}, DOUBLING]}, "Replace at that place"),
        ("pre_tokenizer", split_by(r"\w+"), r'"\w" in the pattern'),
        ("pre_tokenizer", split_by(r"\p{N}{1,3}+"), '"{1,3}+" in the pattern'),
        ("pre_tokenizer", split_by("[a[b]]"), '"[b" in the pattern'),
        ("pre_tokenizer", split_by("(?m:.)"), '"(?m:" in the pattern'),
        ("pre_tokenizer", split_by("(a"), "missing closing parenthesis"),
        ("pre_tokenizer", split_by("(a|aa)+$"), "takes too long"),
        ("normalizer", {"type": "Sequence", "normalizers": [DOUBLING] * 20}, "times as long"),
        ("normalizer", {"type": "Sequence", "normalizers": [DOUBLING] * 99}, "over 24 stages"),
        ("model", None, "is not a tokenizer.json"),
        ("model.vocab", [], '"vocab" is missing or not of type object'),
        ("model.vocab.a", -1, '"a" needs an id'),
        ("model.vocab.a", 2**40, '"a" needs an id'),
        ("model.vocab.a", 0, "both have the id 0"),
        ("model.vocab.\0", 5000, "U+0000"),
        ("model.merges", [["a", "nothing"]], 'needs "nothing", which is not in the vocabulary'),
        ("model.merges", ["a b c"], "is not a pair"),
        ("added_tokens", [{"content": "x" * 999}], "an added token of over"),
        ("added_tokens", [{"content": "<x>"}] * 2, "added twice"),
        ("added_tokens", [7], "not of type object"),
    ],
)
def test_what_is_unknown_or_damaged_is_named(path, value, message, tmp_path):
    owner = file = json.loads(file_of(gpt2))
    *parents, key = path.split(".")
    for parent in parents:
        owner = owner[parent]
    owner[key] = value
    assert message in run(tmp_path, json.dumps(file), ["a" * 100 + "!"], status=1).stderr.decode()


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (b"", "it ends early"),
        (b'{"model": {', "it ends early"),
        (b"{} {}", "is not valid JSON"),
        (b"[]", "not a JSON object"),
        (b'{"\xff": 1}', "is not UTF-8"),
        (b"[" * 9999, "nesting too deep"),
        (b"[" + b"{}," * 10**6, "values"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_tokeniser_is_refused(file, message, tmp_path):
    assert message in run(tmp_path, file, [], status=1).stderr.decode()


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in list(keys)[:12]:
        yield value, key
        yield from places_in(value[key])


@pytest.mark.parametrize("style", [llama2, llama3])
def test_no_wrong_value_crashes(style, tmp_path):
    file = json.loads(file_of(style))
    rng = random.Random(5)
    for owner, key in rng.sample(list(places_in(file)), 40):
        right, owner[key] = owner[key], rng.choice([None, -1, 2**70, "", "é", [], [[]], {}, True])
        run(tmp_path, json.dumps(file), ["the fox 😀", [1, 300, 699]], status=(0, 1))
        owner[key] = right
