"""Exports a Hugging Face decoder for `wick generate`. It needs torch and transformers.

    python -m wick.export_llm HuggingFaceTB/SmolLM2-135M-Instruct smollm2 --context 2048

The folder gets the tokeniser, the configuration and model.pt2, whose one method serves prefill and decode:
forward(tokens: int64[1, n], positions: int64[n]) -> float32[1, vocabulary], the logits after the last token.
Each layer keeps its keys and values in buffers. A token sees no later position, so to start a new text, start
again at position 0.
"""

import argparse
import sys
from pathlib import Path

try:
    import torch
    from torch import Tensor, nn
    from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedConfig, PreTrainedModel
except ModuleNotFoundError as missing:
    if __name__ != "__main__":
        raise
    sys.exit(f"exporting needs {missing.name}: pip install torch transformers")

__all__: list[str] = []  # only the command is public

DEFAULT_CONTEXT = 2048
CHECKED_TOKENS = 24
FULL, SLIDING = "full_attention", "sliding_attention"


class UnsupportedModel(Exception):
    """Says what about a model this script cannot export."""


def attention_kinds(config: PreTrainedConfig) -> set[str]:
    default = SLIDING if getattr(config, "sliding_window", None) else FULL
    return set(getattr(config, "layer_types", None) or [default])


def check_config(config: PreTrainedConfig) -> None:
    if config.is_encoder_decoder:
        raise UnsupportedModel("it has an encoder")
    if others := attention_kinds(config) - {FULL, SLIDING}:
        raise UnsupportedModel(f"it has layers of type {', '.join(sorted(others))}")
    rope = getattr(config, "rope_parameters", None) or {}
    for parameters in (rope, *rope.values()):
        if isinstance(parameters, dict) and parameters.get("rope_type") in ("dynamic", "longrope"):
            raise UnsupportedModel(f"its {parameters['rope_type']} rotary embedding changes with the length")


class Cache(nn.Module):
    """Stands in for a cache of transformers. Each buffer is made on first use, when its shape is known."""

    def __init__(self, context: int) -> None:
        super().__init__()
        self.context = context

    def write(self, name: str, positions: Tensor, rows: Tensor) -> Tensor:
        if not hasattr(self, name):
            batch, heads, _, width = rows.shape
            self.register_buffer(name, rows.new_zeros(batch, heads, self.context, width), persistent=False)
        return getattr(self, name).index_copy_(2, positions, rows)


class CacheAt:
    """What attention layers call, during one step."""

    def __init__(self, cache: Cache, positions: Tensor) -> None:
        self.cache, self.positions = cache, positions

    def update(
        self, keys: Tensor, values: Tensor, layer: int, *_: object, **__: object
    ) -> tuple[Tensor, Tensor]:
        return (
            self.cache.write(f"keys{layer}", self.positions, keys),
            self.cache.write(f"values{layer}", self.positions, values),
        )


class Decoder(nn.Module):
    """A causal language model with a cache of `context` tokens."""

    def __init__(self, model: PreTrainedModel, context: int) -> None:
        super().__init__()
        self.model, self.cache = model, Cache(context)
        self.config = model.config.get_text_config()

    def mask(self, kind: str, positions: Tensor) -> Tensor:
        keys, queries = torch.arange(self.cache.context), positions[:, None]
        visible = keys <= queries
        if kind == SLIDING:
            visible = visible & (keys > queries - self.config.sliding_window)
        if self.config._attn_implementation == "eager":
            visible = torch.where(visible, 0.0, torch.finfo(torch.float32).min)
        return visible[None, None]

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        masks = {kind: self.mask(kind, positions) for kind in sorted(attention_kinds(self.config))}
        output = self.model(
            input_ids=tokens,
            position_ids=positions[None],
            attention_mask=masks if len(masks) > 1 else masks.popitem()[1],
            cache=CacheAt(self.cache, positions),
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1]


def check_decoder(decoder: Decoder) -> None:
    """Requires that a prefill and a decode give what the model gives by itself. This also makes the cache."""
    count = min(CHECKED_TOKENS, decoder.cache.context)
    tokens = torch.randint(decoder.config.vocab_size, (1, count), generator=torch.Generator().manual_seed(0))
    want = decoder.model(input_ids=tokens, use_cache=False).logits[:, -1]
    try:
        decoder(tokens[:, :-1], torch.arange(count - 1))
        got = decoder(tokens[:, -1:], torch.tensor([count - 1]))
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise UnsupportedModel(f"it does not run on a plain cache of keys and values: {error}") from error
    if not torch.allclose(got, want, rtol=0, atol=1e-3 * float(want.abs().max())):
        raise UnsupportedModel("its logits change when it runs on a plain cache of keys and values")
    for buffer in decoder.cache.buffers():
        buffer.zero_()


def export_decoder(model: PreTrainedModel, context: int) -> torch.export.ExportedProgram:
    config = model.config.get_text_config()
    check_config(config)
    if getattr(config, "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")  # the others have no cap
    decoder = Decoder(model, context).eval()
    count = torch.export.Dim("n", min=1, max=context)
    example = (torch.zeros(1, 2, dtype=torch.long), torch.arange(2))  # a size of 1 would be frozen
    with torch.no_grad():
        check_decoder(decoder)
        return torch.export.export(decoder, example, dynamic_shapes=({1: count}, {0: count}))


def choose_context(config: PreTrainedConfig, wanted: int | None) -> int:
    most = getattr(config, "max_position_embeddings", None)
    if wanted is None:
        return min(DEFAULT_CONTEXT, most or DEFAULT_CONTEXT)
    if most and wanted > most:
        raise UnsupportedModel(f"it has {most} positions, fewer than a context of {wanted}")
    return wanted


def export_folder(name: str, folder: Path, wanted_context: int | None) -> int:
    """Returns the context length."""
    config = AutoConfig.from_pretrained(name).get_text_config()
    check_config(config)  # before any weights are fetched
    context = choose_context(config, wanted_context)
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    program = export_decoder(model, context)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save_pretrained(folder)
    model.config.save_pretrained(folder)
    (folder / "generation_config.json").write_text(model.generation_config.to_json_string(), encoding="utf-8")
    unfinished = folder / "unfinished.pt2"
    try:
        torch.export.save(program, unfinished)
        unfinished.replace(folder / "model.pt2")
    finally:
        unfinished.unlink(missing_ok=True)
    return context


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m wick.export_llm", description="Export a Hugging Face decoder for `wick generate`."
    )
    parser.add_argument("model", help="a name on Hugging Face, or a folder")
    parser.add_argument(
        "folder", type=Path, help="where to write model.pt2, the tokeniser and the configuration"
    )
    parser.add_argument(
        "--context",
        type=int,
        help=f"tokens that the cache holds (default: {DEFAULT_CONTEXT}, or the model's most)",
    )
    arguments = parser.parse_args()
    if arguments.context is not None and arguments.context < 2:
        parser.error("--context must be at least 2")
    try:
        context = export_folder(arguments.model, arguments.folder, arguments.context)
    except (UnsupportedModel, OSError, ValueError) as error:
        sys.exit(f"cannot export {arguments.model}: {error}")
    print(f"Wrote {arguments.folder / 'model.pt2'} with a context of {context} tokens")


if __name__ == "__main__":
    main()
