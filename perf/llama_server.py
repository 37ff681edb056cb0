"""A real llama.cpp server for a Llama-shaped model with SmolLM2's tokenizer. Needs the `gguf` package.

python perf/llama_server.py --server /path/to/llama-server     # prints its URL, and serves until Ctrl-C
"""

import argparse
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONTEXT = 8192


def write_gguf(model: str, path: Path, eight_bit: bool) -> None:
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = Path(snapshot_download(model, allow_patterns=["*.json", "model.safetensors"]))
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_text())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    vocabulary, controls = tokenizer["model"]["vocab"], {each["id"] for each in tokenizer["added_tokens"]}
    kinds = [
        gguf.TokenType.CONTROL if n in controls else gguf.TokenType.NORMAL for n in range(len(vocabulary))
    ]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head, where transformers rotates its two halves.
            tensor = tensor.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        values = tensor.half() if tensor.ndim == 2 else tensor.float()
        kind = gguf.GGMLQuantizationType.Q8_0 if eight_bit and tensor.ndim == 2 else None
        data = gguf.quantize(tensor.float().numpy(), kind) if kind else values.numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(
    program: str, model: str = MODEL, context: int = CONTEXT, eight_bit: bool = False
) -> Iterator[str]:
    """Gives its base URL. It answers one call at a time."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        weights, log = Path(folder, "model.gguf"), Path(folder, "log")
        write_gguf(model, weights, eight_bit)
        options = [
            "-m",
            str(weights),
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "-c",
            str(context),
            "-np",
            "1",
        ]
        options += ["-t", "1"]  # Its threads spin, so several of them crawl on shared cores.
        with (
            log.open("wb") as output,
            subprocess.Popen([program, *options], stdout=output, stderr=output) as server,
        ):
            try:
                while not _answers(f"http://127.0.0.1:{port}/health"):
                    assert server.poll() is None, log.read_text()
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}/v1"
            finally:
                server.terminate()


def _answers(url: str) -> bool:
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url):
        return True
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="llama-server")
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
    with suppress(KeyboardInterrupt), llama_server(args.server, args.model) as url:
        print(url, flush=True)
        time.sleep(10**6)
