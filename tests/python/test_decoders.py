"""Decoders as transformers exports them: the numbers are its own, and the compiler finds their structure."""

import sys
from collections import Counter

import numpy as np
import pytest
import torch
from cpu_harness import steps_of
from harness import assert_matches, graph_after, run, wick
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig, PreTrainedTokenizerFast
from transformers.integrations.executorch import convert_and_export_with_cache
from wick import export_llm

VOCABULARY, CONTEXT, LAYERS = 97, 200, 2
SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 0.2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
FAMILIES = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},
    "qwen3": {"head_dim": 16},
    "gemma": {"head_dim": 16, "num_key_value_heads": 1},
    "gemma2": {"head_dim": 16, "query_pre_attn_scalar": 16, "sliding_window": 5, "attn_logit_softcapping": 2.0},
    "gemma3_text": {
        "head_dim": 16,
        "sliding_window": 5,
        "layer_types": ["sliding_attention", "full_attention"],
    },
    "mistral": {"sliding_window": 5},
    "phi": {},
    "gpt2": {},
}
# Prefills and single tokens, and then a new text over the old one.
CHUNKS = [(0, 19), (19, 20), (20, 22), (22, 198), (198, 199), (199, 200), (0, 3)]


def small_model(family, **changes):
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **SMALL | FAMILIES[family] | changes))
    for vector in (weight for weight in model.parameters() if weight.dim() == 1):
        vector.data += torch.randn_like(vector) * 0.2  # norms and biases start as identities
    return model.eval()


def check_logits(model, source, folder, last_only=True):
    """Returns how often each step occurs."""
    wick("compile", source, "-o", folder / "model.pte", "--strict")
    tokens = torch.randint(VOCABULARY, (1, CONTEXT))
    wants = model(input_ids=tokens, use_cache=False).logits.detach()
    calls = [(tokens[:, start:end], torch.arange(start, end)) for start, end in CHUNKS]
    for (start, end), (got,) in zip(CHUNKS, run(folder / "model.pte", calls, folder), strict=True):
        want = wants[:, end - 1] if last_only else wants[:, start:end]
        assert_matches(got, want, f"tokens {start} to {end}")
        np.testing.assert_array_equal(got.argmax(-1), want.argmax(-1))
    steps = Counter(steps_of(folder / "model.pte"))
    assert (steps["delegate cpu"], steps["span attention"], steps["index_copy"]) == (1, LAYERS, 2 * LAYERS)
    assert steps["copy"] == 0
    return steps


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_matches_transformers(tmp_path, family):
    model, source = small_model(family), tmp_path / "model.pt2"
    torch.export.save(export_llm.export_decoder(model, CONTEXT), source)
    steps = check_logits(model, source, tmp_path)
    assert steps["rotary"] == (0 if family == "gpt2" else 2 * LAYERS)
    assert not [step for step in steps if "::" in step or "rsqrt" in step]

    graph = graph_after("simplify", source, tmp_path)
    assert f"{CONTEXT}] =" not in graph, "a mask as wide as the cache is made"
    tail = graph[graph.rindex("aten::scaled_dot_product_attention") :].splitlines()[1:]
    assert not [line for line in tail if "tokens.shape" in line.partition("=")[0]], "all tokens are finished"


def test_the_static_cache_of_transformers(tmp_path):
    model, source = small_model("mistral"), tmp_path / "model.pt2"
    sizes = {"batch_size": 1, "max_cache_len": CONTEXT}
    model.generation_config = GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=sizes
    )
    count = torch.export.Dim("n", min=1, max=CONTEXT - 1)
    shapes = {"input_ids": {1: count}, "cache_position": {0: count}}
    example = (torch.zeros(1, 2, dtype=torch.long), torch.arange(2))
    torch.export.save(convert_and_export_with_cache(model, *example, shapes, strict=False), source)
    assert check_logits(model, source, tmp_path, last_only=False)["rotary"] == 2 * LAYERS


def test_the_script_writes_a_folder_whose_program_holds_each_weight_once(tmp_path, monkeypatch):
    model = small_model("llama", vocab_size=8000, num_hidden_layers=1, max_position_embeddings=8192)
    model.save_pretrained(tmp_path / "model")
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE({"a": 0, "b": 1}, [])))
    tokenizer.save_pretrained(tmp_path / "model")
    folder = tmp_path / "exported"
    monkeypatch.setattr(
        sys, "argv", ["export_llm.py", str(tmp_path / "model"), str(folder), "--context", "8192"]
    )
    export_llm.main()
    assert {"tokenizer.json", "config.json", "generation_config.json"} <= {
        path.name for path in folder.iterdir()
    }
    wick("compile", folder / "model.pt2", "-o", folder / "model.pte")
    assert (folder / "model.pte").stat().st_size < 1.2 * 4 * model.num_parameters()


@pytest.mark.parametrize(
    ("family", "changes", "reason"),
    [
        ("t5", {}, "an encoder"),
        ("qwen3_next", {}, "linear_attention"),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "dynamic rotary"),
        ("gpt2", {}, "1024 positions"),
    ],
)
def test_the_script_names_what_it_cannot_export(tmp_path, family, changes, reason):
    AutoConfig.for_model(family, **changes).save_pretrained(tmp_path)
    with pytest.raises(export_llm.UnsupportedModel, match=reason):
        export_llm.export_folder(str(tmp_path), tmp_path / "exported", 2000)


def test_the_script_refuses_a_model_that_ignores_the_cache():
    model = small_model("llama")
    model.model.layers[0].self_attn.register_forward_pre_hook(
        lambda _, args, kwargs: (args, kwargs | {"cache": None, "attention_mask": None}), with_kwargs=True
    )
    with pytest.raises(export_llm.UnsupportedModel, match="logits change"):
        export_llm.export_decoder(model, CONTEXT)
