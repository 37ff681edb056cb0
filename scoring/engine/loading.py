"""Finding and loading a model, with a plain message for each way that can fail."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import torch
import transformers
from accelerate.utils import get_max_memory
from huggingface_hub import constants, errors, hf_hub_download
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    TokenizersBackend,
)
from transformers.utils.quantization_config import Mxfp4Config

from accounts.errors import Refused
from scoring.engine.reader import out_of_memory
from scoring.logit.hub import SETTING
from scoring.logit_types import Dtype, LogitSettings

MODEL_FILES = {".safetensors", ".bin", ".json", ".model", ".txt"}
SMALLER = "Choose a smaller model, the dtype bfloat16, or a machine with more memory."
WEIGHTS_SHARE = 0.85  # of a device's free memory; the rest is for activations
CHECKPOINT_SHARE = 0.65  # The float32 reference also needs room for a layer and the embeddings.
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")

# Set to years, to mean "never", it overflows the wait for a connection and every download fails.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)

Stamp = tuple[tuple[Path, int, int], ...]


class ModelTooLargeError(Refused):
    """The weights do not fit in memory in the dtype asked for."""


@dataclass(frozen=True)
class Source:
    """Exactly which weights a name and a revision stood for."""

    name: str
    asked: str
    revision: str
    dtypes: tuple[Dtype, ...]  # to try, in this order
    stamp: Stamp = ()  # a folder's files, with their sizes and times
    folder: Path | None = None  # where to read it, if the hub is not to be asked

    def serves(self, settings: LogitSettings, loaded_dtype: Dtype) -> bool:
        return (
            (settings.model, _stamp(settings.model)) == (self.name, self.stamp)
            and settings.revision in (self.asked, self.revision)
            and _get_dtypes(settings) in (self.dtypes, (loaded_dtype,))
        )

    @property
    def arguments(self) -> dict[str, Any]:
        """For `from_pretrained`."""
        return {
            "pretrained_model_name_or_path": str(self.folder or self.name),
            "revision": "main" if self.folder else self.revision,
            "trust_remote_code": False,
        }


def locate(settings: LogitSettings, *, download: bool = True) -> Source:
    name, stamp = settings.model, _stamp(settings.model)
    if folder := _folder(name):
        if not (folder / "config.json").is_file():
            raise Refused(
                f"The folder {name} has no config.json. Name the folder that holds the model's files."
            )
        revision = _digest(stamp)
        if settings.revision not in ("", revision):
            raise Refused(
                f"The files in {name} are not revision {settings.revision}. Leave the revision out."
            )
    else:
        snapshot = _snapshot(name, settings.revision, download)
        revision, folder = snapshot.name, None if download else snapshot
    return Source(name, settings.revision, revision, _get_dtypes(settings), stamp, folder)


def _snapshot(name: str, revision: str, download: bool) -> Path:
    """The revision's folder in this machine's cache."""
    if ".." in revision or revision.startswith("/"):  # The cache keeps a revision as a file of that name.
        raise Refused(f"{revision!r} is not the name of a branch, tag or commit.")
    with _explained(name):
        try:
            config = hf_hub_download(
                name, "config.json", revision=revision or None, local_files_only=not download
            )
        except errors.LocalEntryNotFoundError:
            if download:
                raise
            raise Refused(
                f"{name} is not on the worker, which downloads only what a site admin allows. Ask one to "
                f"start this run, or to list the model in {SETTING}."
            ) from None
    return Path(config).parent


def load_config(source: Source) -> PreTrainedConfig:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with _explained(source.name):
        config: PreTrainedConfig = AutoConfig.from_pretrained(**source.arguments)
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise Refused(f"{source.name} is a {config.model_type} model. Choose a causal language model.")
    return config


def load_tokenizer(source: Source) -> TokenizersBackend:
    with _explained(source.name):
        tokenizer = AutoTokenizer.from_pretrained(**source.arguments)
    if not isinstance(tokenizer, TokenizersBackend) or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise Refused(f"{source.name} has no tokenizer that gives character offsets. Add its tokenizer.json.")
    return tokenizer


def load_model(source: Source, dtype: Dtype) -> PreTrainedModel:
    config = load_config(source)
    return _load_weights(source, config, dtype, *placement(source, config, dtype))


def load_checkpoint(source: Source, device: torch.device) -> PreTrainedModel:
    """Load the weights unrounded, in their stored dtype: on `device` if they fit, else in main memory."""
    config = load_config(source)
    size = _count_parameters(source, config) * getattr(config.dtype, "itemsize", torch.float32.itemsize)
    fits = device.type == "cuda" and size <= free_memory()[device.index] * CHECKPOINT_SHARE
    return _load_weights(source, config, "auto", {"": device.index} if fits else None, None)


def _load_weights(
    source: Source,
    config: PreTrainedConfig,
    dtype: Dtype | Literal["auto"],
    device_map: str | dict[str, int] | None,
    max_memory: dict[int | str, int] | None,
) -> PreTrainedModel:
    arguments = source.arguments
    if _method(config) == "mxfp4":  # Packed MXFP4 weights (GPT-OSS) run only on a kernel from the hub.
        arguments["quantization_config"] = Mxfp4Config(dequantize=True)
    with _explained(source.name):
        loaded = AutoModelForCausalLM.from_pretrained(
            **arguments,
            dtype=dtype,
            device_map=device_map,
            max_memory=max_memory,
            attn_implementation="eager",  # never one that the checkpoint names, which can be remote code too
            output_loading_info=True,
        )
    model, report = cast(tuple[PreTrainedModel, dict[str, set[str]]], loaded)
    if missing := sorted(report["missing_keys"]):
        raise Refused(
            f"{source.name} lacks weights that a language model needs, such as {missing[0]}, "
            "so its scores would be random. Choose a complete causal language model."
        )
    if any(parameter.is_meta for parameter in model.parameters()):
        raise Refused(f"{source.name} does not fit on the GPUs. {SMALLER}")
    return model


def get_max_tokens(config: PreTrainedConfig) -> int | None:
    config = config.get_text_config()
    limit = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
    return limit if limit and limit > 0 else None


def select_device() -> torch.device:
    """Return the GPU with the most free memory, or the CPU."""
    free = free_memory()
    return (
        torch.device("cpu") if "cpu" in free else torch.device("cuda", int(max(free, key=free.__getitem__)))
    )


def describe_devices(model: PreTrainedModel) -> str:
    devices = sorted({parameter.device for parameter in model.parameters()}, key=str)
    return ", ".join(
        f"{d} ({torch.cuda.get_device_name(d)})" if d.type == "cuda" else str(d) for d in devices
    )


def free_memory() -> dict[int | str, int]:
    """Free bytes on each GPU, by number, or in main memory if there is no GPU."""
    free: dict[int | str, int] = get_max_memory()
    if torch.cuda.is_available():
        return {device: size for device, size in free.items() if isinstance(device, int)}
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    size = free.get("cpu") or free["mps"]
    return {"cpu": size if limit == "max" else min(size, int(limit))}


def placement(
    source: Source, config: PreTrainedConfig, dtype: Dtype
) -> tuple[str | dict[str, int] | None, dict[int | str, int]]:
    """One device if that is enough, else all GPUs. Decided before any weights are fetched."""
    needed = _count_parameters(source, config) * getattr(torch, dtype).itemsize
    room = {device: int(size * WEIGHTS_SHARE) for device, size in free_memory().items()}
    # The size of quantised weights is known only once they are loaded.
    if needed > sum(room.values()) and _method(config) in (None, "mxfp4"):
        where = "main memory" if "cpu" in room else "GPU memory"
        raise ModelTooLargeError(
            f"{source.name} needs {needed / 1e9:,.1f} GB in {dtype}, and {where} has room for "
            f"{sum(room.values()) / 1e9:,.1f} GB. {SMALLER}"
        )
    if "cpu" in room:
        return None, room
    roomiest = max(room, key=room.__getitem__)
    return {"": int(roomiest)} if needed <= room[roomiest] else "balanced", room


def _count_parameters(source: Source, config: PreTrainedConfig) -> int:
    with _explained(source.name), torch.device("meta"):
        empty = AutoModelForCausalLM.from_config(config, attn_implementation="eager", trust_remote_code=False)
    return int(empty.num_parameters())


def _method(config: PreTrainedConfig) -> str | None:
    method: str | None = (getattr(config, "quantization_config", None) or {}).get("quant_method")
    return method


def supports_bfloat16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def _get_dtypes(settings: LogitSettings) -> tuple[Dtype, ...]:
    if settings.dtype != "auto":
        return (settings.dtype,)
    if not torch.cuda.is_available():
        return ("float32",)
    # float16 is as fast as bfloat16 and eight times as exact, unless the model overflows it.
    return ("float16", "bfloat16", "float32") if supports_bfloat16() else ("float16", "float32")


def _folder(name: str) -> Path | None:
    # Unlike Path's, these two never raise on a name that cannot be a path.
    path = os.path.expanduser(name)  # noqa: PTH111
    return Path(path) if os.path.isdir(path) else None  # noqa: PTH112


def _stamp(name: str) -> Stamp:
    folder = _folder(name)
    paths = sorted(folder.glob("*")) if folder else []
    files = (path for path in paths if path.suffix in MODEL_FILES and path.is_file())
    return tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


def _digest(stamp: Stamp) -> str:
    whole = hashlib.sha256()
    for path, _, _ in stamp:
        with path.open("rb") as file:
            whole.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{whole.hexdigest()}"


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except Exception as error:  # A damaged or unusual checkpoint can fail in any of several libraries.
        if out_of_memory(error):
            raise
        raise Refused(_explanation(name, error)) from error


def _explanation(name: str, error: BaseException) -> str:
    # transformers wraps the hub's errors in OSError.
    cause = error.__cause__ if isinstance(error.__cause__, errors.HfHubHTTPError) else error
    match cause:
        case errors.GatedRepoError():
            return (
                f"{name} is gated. Accept its terms at https://huggingface.co/{name}, then set HF_TOKEN "
                "to your access token, or run 'hf auth login', on the machine that scores."
            )
        case errors.RevisionNotFoundError():
            return f"{name} has no such revision. Give a branch, tag or commit that its page lists."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return (
                f"There is no folder or Hugging Face model called {name}. Check the spelling, "
                "and set HF_TOKEN if the model is private."
            )
        case errors.LocalEntryNotFoundError() | errors.HfHubHTTPError():
            return (
                f"{name} is not on this machine, and Hugging Face did not supply it. Check the spelling, "
                "the connection and HF_TOKEN, or name a folder that holds the model."
            )
    if "trust_remote_code" in str(error):
        return f"{name} needs its own code, which Goldpack never runs. Choose one that transformers supports."
    detail = str(error).strip().partition("\n")[0][:300]
    return f"{name} did not load. Check that its files are whole and that transformers supports it: {detail}"
