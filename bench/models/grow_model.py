"""Pads smol-fim to the size of a real coder model, and keeps what it computes. Needs `pip install numpy gguf`.

  grow_model.py smol-fim-q8_0.gguf 1.5b|7b OUT.gguf

The result costs what Qwen2.5-Coder costs at that size (weights, KV cache, vocabulary) and still writes smol-fim's
text, so suggestions have real lengths and drafts real hit rates. Added rows and columns hold noise, under a scale of
zero wherever they would reach the residual stream. It keeps 30 layers and heads of 64, where Qwen has 28 and 128.
"""
import os
import sys

import gguf
import numpy as np

SHAPES = {"1.5b": (1536, 8448, 4), "7b": (3584, 17664, 8)}  # width, feed-forward, KV heads
VOCABULARY, HEAD, BLOCK, BLOCK_BYTES, SPARE_TOKEN = 151936, 64, 32, 34, 15
NOISE = np.random.default_rng(0).integers(0, 256, 1 << 22, np.uint8)


def padded(
    source: np.ndarray, shape: tuple[int, int], scale: float, rows: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Q8_0 noise of this shape, with the source's rows and blocks at the given places."""
    out = np.resize(NOISE, (shape[0], shape[1] // BLOCK, BLOCK_BYTES))
    out[:, :, :2] = np.array([scale], "<f2").view(np.uint8)
    out[np.ix_(rows, blocks)] = source.reshape(len(source), -1, BLOCK_BYTES)
    return out.reshape(shape[0], -1)


def main() -> None:
    if len(sys.argv) != 4 or sys.argv[2] not in SHAPES:
        sys.exit(__doc__)
    source, (width, inner, kv_heads) = gguf.GGUFReader(sys.argv[1]), SHAPES[sys.argv[2]]
    fields = {key: field.contents() for key, field in source.fields.items() if not key.startswith("GGUF.")}
    old_width = fields["llama.embedding_length"]
    old_heads, old_kv = fields["llama.attention.head_count"], fields["llama.attention.head_count_kv"]
    extra = range(len(fields["tokenizer.ggml.tokens"]), VOCABULARY)
    fields["tokenizer.ggml.tokens"] += [f"[PAD{i}]" for i in extra]
    fields["tokenizer.ggml.token_type"] += [int(gguf.TokenType.UNUSED)] * len(extra)
    fields["llama.attention.layer_norm_rms_epsilon"] *= old_width / width
    fields |= {"llama.embedding_length": width, "llama.feed_forward_length": inner, "llama.context_length": 32768}
    fields |= {"llama.attention.head_count": width // HEAD, "llama.attention.head_count_kv": kv_heads}
    out = gguf.GGUFWriter(f"{sys.argv[3]}.part", fields.pop("general.architecture"))
    for key, value in fields.items():
        out.add_key_value(key, value, *source.fields[key].types)

    group, old_group = width // HEAD // kv_heads, old_heads // old_kv
    heads = [h // old_group * group + h % old_group for h in range(old_heads)]
    query = np.concatenate([head * HEAD + np.arange(HEAD) for head in heads])
    shapes = {"attn_q": (width, width), "attn_k": (kv_heads * HEAD, width), "attn_v": (kv_heads * HEAD, width),
              "attn_output": (width, width), "ffn_gate": (inner, width), "ffn_up": (inner, width),
              "ffn_down": (width, inner), "token_embd": (VOCABULARY, width)}
    for tensor in source.tensors:
        kind, data = tensor.name.split(".")[-2], tensor.data
        if kind.endswith("norm"):
            out.add_tensor(tensor.name, np.pad(data * np.float32((old_width / width) ** 0.5), (0, width - old_width)))
            continue
        if kind == "token_embd":
            data = np.concatenate([data, np.tile(data[SPARE_TOKEN], (len(extra), 1))])
        rows = query if kind == "attn_q" else np.arange(len(data))
        blocks = query[::BLOCK] // BLOCK if kind == "attn_output" else np.arange(data.shape[1] // BLOCK_BYTES)
        scale = 0 if kind in ("attn_output", "ffn_down", "token_embd") else 2e-4
        grown = padded(data, shapes[kind], scale, rows, blocks)
        out.add_tensor(tensor.name, grown, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    os.replace(f"{sys.argv[3]}.part", sys.argv[3])


if __name__ == "__main__":
    main()
