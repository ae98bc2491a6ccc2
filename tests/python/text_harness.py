"""Seeded strings, small tokenisers trained on them in the style of each family, and a model for those."""

import json
import random
import subprocess
from functools import cache
from pathlib import Path

import pytest
import torch
from harness import ENVIRONMENT, WICK, export, wick
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre
from torch.export import Dim
from torch.nn.functional import scaled_dot_product_attention

VOCABULARY = 720  # the tokenisers', and some padding
WIDTH = 32
SAMPLES = """
the quick brown fox jumps over a lazy dog The Quick HTTPServer camelCase snake_case user assistant
system it's IT'S we'll they'Re I'd 'ſ café naïve Ångström cafe\u0301 a\u0323\u0307 a\u0307\u0323
straße İstanbul ǅ ﬁ ½ ² Ⅷ привет Ελληνικά مرحبا שלום नमस्ते สวัสดี 한국어 \u1112\u1161\u11ab
가\u11a7 你好 世界 日本語 カタカナ ひらがな ｶﾞ 𠮷 𱍐 😀 👍🏽 👨\u200d👩\u200d👧 🇫🇷 ❤\ufe0f 🩷 0 7 42
1234567 3.14 ٣٤ ４２ . , ! ?! ... -- // ( ) {} <| |> \\ " ' ▁ Ġ <0x41> \ufffd
"""
WORDS = SAMPLES.split()
SPACES = [" "] * 12 + ["", "", "", "  ", "     ", "\n", "\n\n", "\r\n", " \n ", "\t", "\t\t "]
SPACES += ["\u00a0", "\u3000", "\u2028", "\u0085", "\u180e", "\u200b", "\x0b", "\x1c", "\ufeff"]

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
TEKKEN_WORDS = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
LLAMA3 = ["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"]


def strings(count, seed, extra=()):
    """Words of many scripts, each kind of white space, and now and then any character at all."""
    rng = random.Random(seed)

    def word():
        if rng.random() < 0.05:
            return chr(rng.choice([rng.randrange(1, 0x3400), rng.randrange(0xF900, 0x20100)]))
        return rng.choice(extra if extra and rng.random() < 0.15 else WORDS)

    return [
        "".join(rng.choice(SPACES) + word() for _ in range(rng.randrange(12)))[rng.randrange(2) :]
        + rng.choice(["", rng.choice(SPACES)])
        for _ in range(count)
    ]


def opening_with(tokenizer, token):
    return processors.TemplateProcessing(f"{token} $A", special_tokens=[(token, tokenizer.token_to_id(token))])


def byte_level(pre_tokenizer, specials, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizer, decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=700, initial_alphabet=pre.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator(strings(400, 0), trainer)
    tokenizer.add_special_tokens(specials)
    return tokenizer


def split_then_bytes(pattern):
    return pre.Sequence([pre.Split(Regex(pattern), "isolated"), pre.ByteLevel(False, use_regex=False)])


def sentencepiece(normalizer, pre_tokenizer, strips=True, byte_fallback=True, fuse_unk=True):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=byte_fallback, fuse_unk=fuse_unk))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    reserved = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(
        vocab_size=700, limit_alphabet=90, special_tokens=reserved, show_progress=False
    )
    tokenizer.train_from_iterator(strings(400, 0), trainer)
    chain = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence(chain + [decoders.Strip(" ", 1, 0)] * strips)
    tokenizer.post_processor = opening_with(tokenizer, "<s>")
    file = json.loads(tokenizer.to_str())
    del file["added_tokens"][3:]  # the bytes are only in the vocabulary
    return Tokenizer.from_str(json.dumps(file))


def gpt2():
    tokenizer = byte_level(pre.ByteLevel(False), [AddedToken("<|endoftext|>", normalized=True)])
    tokenizer.post_processor = processors.ByteLevel()
    return tokenizer


def smollm2():
    return byte_level(pre.Sequence([pre.Digits(True), pre.ByteLevel(False)]), CHATML)


def llama3():
    tokenizer = byte_level(split_then_bytes(LLAMA3_WORDS), LLAMA3, ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), opening_with(tokenizer, LLAMA3[0])])
    file = json.loads(tokenizer.to_str())
    del file["model"]["merges"][-100:]  # words that only ignore_merges reaches
    return Tokenizer.from_str(json.dumps(file))


def qwen():
    tokenizer = byte_level(split_then_bytes(LLAMA3_WORDS.replace("{1,3}", "")), CHATML)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([AddedToken("<tool_call>", normalized=False)])
    return tokenizer


def tekken():
    return byte_level(split_then_bytes(TEKKEN_WORDS), ["[INST]", "[/INST]"])


def llama2():
    return sentencepiece(normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]), None)


def mistral():
    return sentencepiece(None, pre.Metaspace(prepend_scheme="first", split=False))


def gemma():
    tokenizer = sentencepiece(normalizers.Replace(" ", "▁"), pre.Split(" ", "merged_with_previous"), False)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in ("\n", "\n\n", "▁▁", "<table>")])
    return tokenizer


def phi3():
    tokenizer = llama2()
    tokenizer.add_special_tokens([AddedToken(text, rstrip=True) for text in ("<|user|>", "<|end|>")])
    return tokenizer


def every_flag():
    tokenizer = byte_level(pre.Sequence([pre.Digits(False), pre.ByteLevel(True)]), ["<|a|>", "<|a|>b"])
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Replace(Regex(" {2,}"), " ")])
    tokenizer.add_tokens(
        [
            AddedToken("<left>", lstrip=True, normalized=False),
            AddedToken("<both>", lstrip=True, rstrip=True),
            AddedToken("fox", single_word=True),
            AddedToken("ﬁ½", normalized=True),
            AddedToken("two words é"),
        ]
    )
    ids = [(name, tokenizer.token_to_id(name)) for name in ("<|a|>", "<|a|>b")]
    tokenizer.post_processor = processors.TemplateProcessing("<|a|> $A <|a|>b", special_tokens=ids)
    return tokenizer


def no_fallback():
    tokenizer = sentencepiece(normalizers.NFD(), pre.Metaspace(), byte_fallback=False, fuse_unk=False)
    tokenizer.decoder = decoders.Metaspace()
    return tokenizer


STYLES = [gpt2, smollm2, llama3, qwen, tekken, llama2, mistral, gemma, phi3, every_flag, no_fallback]


@cache
def file_of(style):
    return style().to_str()


class Attender(torch.nn.Module):
    """One layer of attention over a cache, so that each token depends on all before it."""

    def __init__(self, context):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.places = torch.nn.Embedding(VOCABULARY, WIDTH), torch.nn.Embedding(context, WIDTH)
        self.head = torch.nn.Linear(WIDTH, VOCABULARY)
        self.register_buffer("cache", torch.zeros(1, 1, context, WIDTH))

    def forward(self, tokens, positions):
        x = (self.words(tokens) + self.places(positions))[None]
        self.cache.index_copy_(2, positions, x)
        visible = torch.arange(self.cache.shape[2]) <= positions[:, None]
        return self.head(scaled_dot_product_attention(x.flip(-1), self.cache, self.cache, visible)[0])


def compiled(folder, model, longest=16, inputs=None, shapes=None):
    n = Dim("n", min=1, max=longest)
    inputs = inputs or (torch.zeros(1, 2, dtype=torch.long), torch.arange(2))
    export(model, inputs, folder / "model.pt2", shapes or ({1: n}, {0: n}))
    wick("compile", folder / "model.pt2", "-o", folder / "model.pte")
    return folder / "model.pte"


def chat_model(folder):
    """Writes model.pt2, model.pte and a ChatML tokenizer.json."""
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(file_of(smollm2))
    return compiled(folder, Attender(400))


def run_test_program(name, *args, status=0):
    """Runs one of the programs that tests/c builds, and requires its exit status, or one of several."""
    program = Path(WICK).parent / "tests/c" / name
    if not program.exists():
        pytest.skip("only a build with WICK_TESTS has the test programs")
    done = subprocess.run([program, *args], capture_output=True, env=ENVIRONMENT, timeout=300)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
    return done
