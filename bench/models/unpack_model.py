"""Writes smol-fim's GGUF, or a grown one, as bfloat16 safetensors for vLLM. Needs `pip install numpy gguf`.

  unpack_model.py IN.gguf SMOL_FIM_FOLDER OUT_FOLDER
"""
import json
import shutil
import sys
from pathlib import Path

import gguf

NAMES = {
    "token_embd": "embed_tokens",
    "output_norm": "norm",
    "blk": "layers",
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "attn_output": "self_attn.o_proj",
    **{f"attn_{part}": f"self_attn.{part}_proj" for part in "qkv"},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}
CONFIG_KEYS = {
    "hidden_size": "embedding_length",
    "intermediate_size": "feed_forward_length",
    "max_position_embeddings": "context_length",
    "num_attention_heads": "attention.head_count",
    "num_key_value_heads": "attention.head_count_kv",
    "rms_norm_eps": "attention.layer_norm_rms_epsilon",
}


def header_of(source: gguf.GGUFReader) -> bytes:
    entries, offset = {}, 0
    for tensor in source.tensors:
        name = ".".join(NAMES.get(part, part) for part in tensor.name.split("."))
        end = offset + 2 * int(tensor.n_elements)
        shape = tensor.shape.tolist()[::-1]
        entries[f"model.{name}"] = {"dtype": "BF16", "shape": shape, "data_offsets": [offset, end]}
        offset = end
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    source, original, out = gguf.GGUFReader(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])
    config = json.loads((original / "config.json").read_text())
    config |= {theirs: source.fields[f"llama.{ours}"].contents() for theirs, ours in CONFIG_KEYS.items()}
    config["vocab_size"] = len(source.fields["tokenizer.ggml.tokens"].data)
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    out.mkdir(exist_ok=True)
    with (out / "model.safetensors").open("wb") as file:
        file.write(header_of(source))
        for tensor in source.tensors:
            values = gguf.dequantize(tensor.data, tensor.tensor_type)
            # ggml rotates neighbouring rows of a head, and transformers its halves.
            if count := heads.get(tensor.name.split(".")[-2]):
                values = values.reshape(count, -1, 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            file.write(gguf.quantize(values, gguf.GGMLQuantizationType.BF16).tobytes())
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(original / name, out)
    # Last, since it marks the folder as whole.
    (out / "config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main()
