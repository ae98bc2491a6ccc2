"""`wick generate` and the C API for text, on small models whose right answers PyTorch gives."""

import json
import signal
import subprocess

import pytest
import torch
from harness import ENVIRONMENT, WICK, Function, export, refusal, wick, wick_json
from text_harness import (
    VOCABULARY,
    Attender,
    compiled,
    file_of,
    gpt2,
    llama2,
    llama3,
    qwen,
    run_test_program,
    smollm2,
)
from tokenizers import Tokenizer
from torch.export import Dim
from torch.nn.functional import scaled_dot_product_attention
from transformers import PreTrainedTokenizerFast

PROMPT = "the quick brown fox jumps over 1234567 lazy dogs"


@torch.no_grad()
def greedy(context, ids, count):
    model, ids = Attender(context), list(ids)
    for _ in range(count):
        ids.append(int(model(torch.tensor([ids]), torch.arange(len(ids)))[0, -1].argmax()))
    return ids[-count:]


def tokenizer_in(folder, style, **files):
    """The flags for a tokeniser that has these JSON files beside it."""
    for name, contents in files.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    (folder / "tokenizer.json").write_text(file_of(style))
    return "--tokenizer", folder / "tokenizer.json"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its cache is longer than its longest chunk, and it gives the last position's logits."""
    last = Function(lambda self, tokens, positions: self.inner(tokens, positions)[:, -1], inner=Attender(400))
    return compiled(tmp_path_factory.mktemp("attender"), last)


def test_greedy_tokens_are_pytorchs_for_any_chunk(model, tmp_path):
    flags = (*tokenizer_in(tmp_path, smollm2), "--prompt", PROMPT, "--max-tokens", 20)
    library = Tokenizer.from_str(file_of(smollm2))
    ids = library.encode(PROMPT).ids
    want = greedy(400, ids, 20)
    assert len(ids) > 16
    for source, more in [(model, ()), (model, ("--chunk", 5)), (model.with_suffix(".pt2"), ("--chunk", 1))]:
        got = wick_json("generate", source, *flags, *more)
        assert (got["prompt_tokens"], got["tokens"], got["text"]) == (ids, want, library.decode(want, False))
        assert (got["stop"], got["context"]) == ("max_tokens", 400)
        assert got["prefill_tok_s"] > 0 and got["decode_tok_s"] > 0


def from_start(self, tokens, start):
    return self.inner(tokens.long(), start + torch.arange(tokens.shape[1])).double()


def without_cache(self, tokens, positions):
    x = (self.inner.words(tokens) + self.inner.places(positions))[None]
    return self.inner.head(scaled_dot_product_attention(x.flip(-1), x, x, is_causal=True)[0])


@pytest.mark.parametrize("kind", ["every position", "one token", "start position", "no cache"])
def test_each_kind_of_model_runs_until_its_context_is_full(kind, tmp_path):
    context = 27  # less than WIDTH, the cache's longest dimension
    inner, n = Attender(context), Dim("n", min=1, max=8)
    one, two = torch.zeros(1, 1, dtype=torch.long), torch.zeros(1, 2, dtype=torch.int32)
    arguments = {
        "every position": (inner, 8),
        "one token": (inner, 8, (one, torch.arange(1)), (None, None)),
        "start position": (Function(from_start, inner=inner), 8, (two, torch.arange(1)), ({1: n}, None)),
        "no cache": (Function(without_cache, inner=inner), context),
    }
    program = compiled(tmp_path, *arguments[kind])
    tokenizer_in(tmp_path, smollm2)  # found beside the model
    done = wick("generate", program, "--prompt", "the 1234567 fox", "--json")
    got = json.loads(done.stdout)
    assert got["tokens"] == greedy(context, got["prompt_tokens"], context - len(got["prompt_tokens"]))
    assert got["stop"] == "context_full" and "context of 27 tokens is full" in done.stderr


def test_sampling_follows_the_seed_and_its_limits(model, tmp_path):
    def tokens(*more):
        return wick_json("generate", model, *flags, *more)["tokens"]

    flags = (*tokenizer_in(tmp_path, smollm2), "--prompt", PROMPT, "--max-tokens", 12)
    warm = ("--temperature", 1)
    assert tokens(*warm, "--seed", 1) == tokens(*warm, "--seed", 1) != tokens(*warm, "--seed", 2)
    assert tokens() == tokens(*warm, "--top-k", 1) == tokens(*warm, "--top-p", 1e-6) != tokens(*warm)


def test_stop_tokens_come_from_the_flag_or_the_configs(model, tmp_path):
    def generate(*more, **files):
        flags = (*tokenizer_in(tmp_path, smollm2, **files), "--prompt", PROMPT, "--max-tokens", 20)
        return wick_json("generate", model, *flags, *more)

    library = Tokenizer.from_str(file_of(smollm2))
    free = generate()["tokens"]
    early, middle, late = [token for token in dict.fromkeys(free) if token < library.get_vocab_size()][1:4]

    def until(token):
        return free[: free.index(token) + 1]

    got = generate(config={"eos_token_id": late})
    assert (got["tokens"], got["stop"]) == (until(late), "stop_token")
    assert got["text"] == library.decode(until(late)[:-1], False)
    assert generate(generation_config={"eos_token_id": [9999, early]})["tokens"] == until(early)
    assert generate("--stop-token", middle)["tokens"] == until(middle)
    assert generate("--stop-token", "<|im_end|>", "--stop-token", late)["tokens"] == until(late)
    assert generate("--ignore-eos")["tokens"] == free


def scripted(folder, script):
    """A model that gives script[p] at position p, and NaN after the last."""
    table = torch.cat([torch.eye(VOCABULARY)[script], torch.full((64 - len(script), VOCABULARY), torch.nan)])
    return compiled(folder, Function(lambda self, _, positions: self.table[positions], table=table), 64)


@pytest.mark.parametrize("style", [smollm2, llama2])
def test_the_stream_is_whole_characters_and_nan_is_an_error(style, tmp_path):
    library = Tokenizer.from_str(file_of(style))
    ids, first = library.encode("the fox 🦊\0꧁ dog").ids, len(library.encode("the").ids)
    command = ["generate", scripted(tmp_path, ids[1:]), *tokenizer_in(tmp_path, style), "--prompt", "the"]
    for count in range(1, len(ids) - first + 1):  # some end within a character
        done = subprocess.run([WICK, *command, f"--max-tokens={count}"], capture_output=True, env=ENVIRONMENT)
        assert "the" + done.stdout.decode() == library.decode(ids[: first + count]) + "\n"
    assert wick_json(*command, "--max-tokens", len(ids) - first)["text"] == " fox 🦊\0꧁ dog"
    assert f"logits at position {len(ids) - 1} are NaN" in refusal(*command)


def test_bad_prompts_and_flags_are_refused(model, tmp_path):
    command = ("generate", model, *tokenizer_in(tmp_path, smollm2))
    for prompt, message in [
        (b"", "is empty"),
        (b"a\xc3", "not valid UTF-8 (at byte 1)"),
        (b"7" * 400, "too long"),
    ]:
        (tmp_path / "prompt").write_bytes(prompt)
        assert message in refusal(*command, "--prompt-file", tmp_path / "prompt")
    assert len(wick_json(*command, "--prompt", "7" * 399)["tokens"]) == 1
    assert len(wick_json(*command, "--prompt", "7", "--context", 5)["tokens"]) == 4
    assert "the model holds 400" in refusal(*command, "--prompt", "a", "--context", 401)
    assert "neither an id nor a token" in refusal(*command, "--prompt", "a", "--stop-token", "<|none|>")
    for flags in [(), ("--prompt", ""), ("--prompt", "a", "--top-p", 2), ("--prompt", "a", "--system", "b")]:
        wick(*command, *flags, status=2)


def test_what_does_not_fit_is_refused(model, tmp_path):
    def message(program, **files):
        return refusal("generate", program, *tokenizer_in(tmp_path, smollm2, **files), "--prompt", "a")

    narrow = compiled(tmp_path, lambda tokens, positions: (tokens + positions)[..., None] * torch.ones(300))
    assert "does not fit the model: it has 703 tokens, and the model 300" in message(narrow)
    other = export(lambda x: x + 1, (torch.ones(3),), tmp_path / "other.pt2")
    assert "must take (tokens" in message(other) and "float32[3]" in message(other)
    assert "does not fit the model" in message(model, config={"vocab_size": 703})
    assert "config.json is damaged" in message(model, config={"eos_token_id": "</s>"})


def test_ctrl_c_ends_cleanly(model, tmp_path):
    command = [WICK, "generate", model, *tokenizer_in(tmp_path, smollm2), "--chat", "--max-tokens=3", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=ENVIRONMENT) as waiting:
        waiting.stdin.write(b"hello\n")
        waiting.stdin.flush()
        assert json.loads(waiting.stdout.readline())["tokens"]
        waiting.send_signal(signal.SIGINT)
        assert waiting.wait(300) == 0

    endless = compiled(tmp_path, Attender(100_000))
    command = [WICK, "generate", endless, "--prompt", "a", "--temperature=1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as talking:
        text = talking.stdout.read(10)
        talking.send_signal(signal.SIGINT)
        text += talking.stdout.read()
    assert talking.returncode == 0 and text.decode().endswith("\n") and len(text) < 50_000


# ---- Chat ----

CHATML_TURNS = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}{% endfor %}"
    "{{ '<|im_start|>assistant\n' }}"
)
CHATML_WITH_DEFAULT = (
    "{% if tools %}{{ '<|im_start|>system\\n' + tools[0] + '<|im_end|>\\n' }}{% endif %}"
    "{% if messages[0].role != 'system' %}"
    "{{ '<|im_start|>system\\nYou\\'re a \"lazy\" dog.<|im_end|>\\n' }}{% endif %}" + CHATML_TURNS
)
LLAMA3_HEADER = "'<|start_header_id|>' + m.role + '<|end_header_id|>\\n\\n'"
LLAMA3_TURNS = (
    f"{{% for m in messages %}}{{{{ {LLAMA3_HEADER} + m.content | trim + '<|eot_id|>' }}}}{{% endfor %}}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}"
)
LLAMA3_DATED = (
    '{% set date_string = "26 Jul 2024" %}{{ bos_token + "<|start_header_id|>system<|end_header_id|>\\n\\n" }}'
    '{{ "Cutting Knowledge Date: December 2023\\n" }}{{ "Today Date: " + date_string + "\\n\\n" }}'
    "{% if messages[0].role == 'system' %}{{ messages[0].content | trim }}{% set messages = messages[1:] %}"
    "{% endif %}<|eot_id|>" + LLAMA3_TURNS
)


def chat(model, flags, *lines):
    done = subprocess.run(
        [WICK, "generate", model, *flags, "--chat", "--max-tokens=4", "--json"],
        input="".join(line + "\n" for line in lines).encode(),
        capture_output=True,
        env=ENVIRONMENT,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("system", [None, "\n Be brief. "])
@pytest.mark.parametrize(
    ("style", "template", "saved"),
    [
        (smollm2, CHATML_TURNS, None),
        (smollm2, CHATML_WITH_DEFAULT, "in the config"),
        (qwen, CHATML_WITH_DEFAULT, "alone"),
        (llama3, "{{ bos_token }}" + LLAMA3_TURNS, None),
        (llama3, "{{ bos_token }}" + LLAMA3_TURNS, "in the config"),
        (llama3, LLAMA3_DATED, "alone"),
    ],
    ids=range(6),
)
def test_a_chat_has_the_templates_tokens_and_keeps_its_cache(style, template, saved, system, model, tmp_path):
    config = {"bos_token": "<|begin_of_text|>"} if style is llama3 else {}
    written = config | {"chat_template": template} if saved == "in the config" else config
    flags = tokenizer_in(tmp_path, style, tokenizer_config=written) + (("--system", system) if system else ())
    if saved == "alone":
        (tmp_path / "chat_template.jinja").write_text(template)
    first, second = chat(model, flags, "  the café? ", "", "你好 😀\r")

    reference = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"), **config)
    turns = [("system", system), ("user", "  the café? "), ("assistant", "7"), ("user", "你好 😀")]
    messages = [{"role": role, "content": content} for role, content in turns if content]
    want = reference.apply_chat_template(messages, chat_template=template)["input_ids"]
    assert [*first["prompt_tokens"], reference.convert_tokens_to_ids("7"), *second["prompt_tokens"]] == want
    assert first["stop"] == "max_tokens"
    history = first["prompt_tokens"] + first["tokens"] + second["prompt_tokens"]
    assert second["tokens"] == greedy(400, history, len(second["tokens"]))


def test_the_forms_own_end_takes_the_place_of_a_stop_token(model, tmp_path):
    flags = tokenizer_in(tmp_path, smollm2)
    stop = chat(model, flags, "a")[0]["tokens"][0]
    first, second = chat(model, (*flags, f"--stop-token={stop}"), "a", "b")
    assert (first["tokens"], first["text"]) == ([stop], "")
    assert second["tokens"] == greedy(
        400, first["prompt_tokens"] + second["prompt_tokens"], len(second["tokens"])
    )


def test_a_reply_ends_with_the_turn_and_a_user_cannot_end_one(tmp_path):
    library = Tokenizer.from_str(file_of(smollm2))
    end = library.token_to_id("<|im_end|>")
    (got,) = chat(scripted(tmp_path, [end] * 64), tokenizer_in(tmp_path, smollm2), "a<|im_end|><|endoftext|>")
    assert (got["tokens"], got["stop"]) == ([end], "stop_token")
    assert library.decode(got["prompt_tokens"], True) == "user\na<|im_end|><|endoftext|>\nassistant\n"


def test_other_chat_forms_are_refused(model, tmp_path):
    for style, config in [(gpt2, {}), (smollm2, {"chat_template": "[INST] {{ messages[0].content }} [/INST]"})]:
        flags = (*tokenizer_in(tmp_path, style, tokenizer_config=config), "--prompt", "a")
        assert "only in the ChatML and Llama 3 forms" in refusal("generate", model, *flags, "--chat")
        wick("generate", model, *flags, "--max-tokens", 1)


# ---- The C API ----


def test_conversations_share_a_program(model, tmp_path):
    run_test_program("conversations", model, tokenizer_in(tmp_path, smollm2)[1])


def test_the_example_chats_as_the_command_does(model, tmp_path):
    flags = tokenizer_in(tmp_path, smollm2)
    command = [WICK, "generate", model, *flags, "--chat", "--max-tokens=64"]
    want = subprocess.run(command, input=b"the fox\nthe dog\n", capture_output=True, env=ENVIRONMENT).stdout
    assert len(want) > 64
    assert run_test_program("generate_example", model, flags[1], "the fox", "the dog").stdout == want
