"""Writing a design to a folder, and reading it back."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..core.errors import InputError
from ..core.files import PathLike, require_replaceable, write_files
from ..core.modelfile import load_model
from ..core.network import Network
from ..core.progress import log
from ..core.quantized import QuantizedNetwork
from ..core.saving import model_bytes
from ..design.design import Design
from ..design.emulator import emulate
from ..design.faults import Fault, FaultKind
from ..design.image import load_image
from ..design.trained_lanes import design_for, warn_of_mismatch
from .frames import identity
from .fusesoc import fusesoc_files
from .header import header
from .manifest import bench_source, bench_vectors, describe

MANIFEST, MODEL, VERSION = "manifest.json", "model.fthw", 1

Source = Design | PathLike  # a design, or the folder that it was exported to

_BENCH_CYCLES = 50_000  # the stand-alone bench stays near this many, a few seconds under Icarus


def export(design: Design | QuantizedNetwork, directory: PathLike) -> Path:
    """Write Verilog, a C header, a core file, the model and benches. Returns the Verilog's path.

    An earlier export in `directory` is replaced, unless it has been edited. No other file is.
    A quantized network stands for its default design.
    """
    design = as_design(design)
    warn_of_mismatch(design)
    write_export(export_files(design, directory), Path(directory))
    return Path(directory) / f"{design.name}.v"


def write_export(files: dict[Path, bytes], directory: Path) -> None:
    """Write the files, and remove what fthw made here for another design."""
    earlier = _earlier_hashes(directory)
    write_files(files)
    [verilog] = (content.decode() for path, content in files.items() if path.suffix == ".v")
    for path in directory.iterdir():
        outdated = path.name in earlier and path not in files and path.is_file()
        if outdated and _hash(path.read_bytes()) == earlier[path.name]:
            path.unlink()
    for report, facts in builds(directory).items():
        if facts["identity"] != identity(verilog).hex():
            bitstream = directory / Path(facts["bitstream"]).name
            for path in (bitstream, report.with_suffix(".log"), report):
                path.unlink(missing_ok=True)
            log.info("Removed %s, which held the earlier design.", bitstream)


def builds(directory: Path) -> dict[Path, dict[str, Any]]:
    """The reports that `build` wrote in a folder, with their content."""
    found = {}
    for path in sorted(directory.glob("*.json")):
        with suppress(OSError, ValueError, AttributeError):
            facts = json.loads(path.read_bytes())
            if {"fthw", "bitstream", "identity"} <= facts.keys():
                found[path] = facts
    return found


def export_files(design: Design, directory: PathLike) -> dict[Path, bytes]:
    """What `export` would write. Refuses to replace anything but an earlier export."""
    from .verilog import verilog

    design, directory = design.as_built, Path(directory)
    if directory.exists() and not directory.is_dir():
        raise InputError(f"cannot export to {directory}: it is not a folder")
    vectors = _vectors(design)
    files = {
        f"{design.name}.v": verilog(design).encode(),
        f"{design.name}.h": header(design).encode(),
        MODEL: model_bytes(design.network),
        "bench.py": bench_source().encode(),
        "vectors.json": _json(vectors, indent=None),
        **fusesoc_files(design, vectors["cases"][0]),
    }
    manifest = {"fthw": __version__, "version": VERSION, "design": design.options} | describe(
        design
    )
    manifest["sha256"] = {name: _hash(content) for name, content in files.items()}
    manifest["sha256"]["design"] = _hash(_json(manifest["design"], indent=None))
    files[MANIFEST] = _json(manifest, indent=1)

    earlier = _earlier_hashes(directory)
    for name, content in files.items():
        what = "as an earlier export wrote it" if name in earlier else "from an earlier export"
        ours = {_hash(content), earlier.get(name)}
        require_replaceable(
            directory / name, what, lambda path, ours=ours: _hash(path.read_bytes()) in ours
        )
    return {directory / name: content for name, content in files.items()}


def load_design(directory: PathLike) -> Design:
    """The design that was exported to a folder."""
    directory = Path(directory)
    manifest = _read_manifest(directory)
    network = load_model(directory / MODEL)
    try:
        same = manifest["sha256"][MODEL] == _hash((directory / MODEL).read_bytes())
        if not same or not isinstance(network, QuantizedNetwork):
            raise InputError(f"{directory / MODEL} has changed since the export; export it again")
        design = Design(network, **manifest["design"])
        if entry := _edited_entry(manifest, design):
            raise InputError(
                f"{directory / MANIFEST} was edited: its {entry} no longer describes the Verilog "
                "beside it; export the design again"
            )
        return design
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{directory / MANIFEST} is damaged: it has a bad {error}") from None


def _edited_entry(manifest: dict[str, Any], design: Design) -> str | None:
    """Version 1 has no hash of the options, but an edit to them contradicts the other entries."""
    options = _hash(_json(manifest["design"], indent=None))
    if manifest["sha256"].get("design", options) != options:
        return "design"
    due = json.loads(json.dumps(describe(design)))
    for name in ("top", "sizes", "latency_cycles"):
        if manifest[name] != due[name]:
            return name
    for name in ("input", "output", "faults"):
        figures = {
            key: value for key, value in manifest[name].items() if not isinstance(value, str)
        }
        if any(due[name][key] != value for key, value in figures.items()):
            return name
    return None if ("error" in manifest["ports"]) == ("error" in due["ports"]) else "ports"


def resolve(source: Source, weights: PathLike | None = None) -> tuple[Design, str | None]:
    """The design, and the Verilog that lies in its folder if it comes from one.

    `weights` is an image to load into it.
    """
    if isinstance(source, Design):
        design, verilog = source, None
    elif isinstance(source, str | Path):
        design = load_design(source)
        verilog = (Path(source) / f"{design.name}.v").read_text("utf-8", errors="replace")
    else:
        raise InputError(f"expected a Design or an export folder, not {source!r}")
    return design if weights is None else load_image(design, weights), verilog


def as_design(source: Source | QuantizedNetwork) -> Design:
    """For work that runs no Verilog, and so would say nothing true of an edited file.

    A quantized network, or its file, stands for its default design.
    """
    if isinstance(source, str | Path) and Path(source).is_file():
        source = load_model(source)  # pyright: ignore[reportAssignmentType]
    if isinstance(source, Network):
        raise InputError("faults act on the integer network; run `fthw quantize` on it first")
    if isinstance(source, QuantizedNetwork):
        return design_for(source)
    design, verilog = resolve(source)
    if not isinstance(source, Design) and not is_as_exported(source, verilog or ""):
        raise InputError(
            f"{Path(source) / design.name}.v has changed since the export, and this would not "
            "simulate it; export it again, or check it with `fthw verify`"
        )
    return design


def is_as_exported(directory: PathLike, verilog: str) -> bool:
    """Whether this is the text that the export wrote to the folder."""
    return _hash(verilog.encode()) in _read_manifest(Path(directory))["sha256"].values()


def _read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST
    if not path.is_file():
        raise InputError(f"{directory} is not a folder written by `fthw export`: no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
        version, _, _ = int(manifest["version"]), manifest["fthw"], dict(manifest["sha256"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is truncated or is not fthw's manifest; export to an empty folder"
        ) from None
    if version > VERSION:
        raise InputError(f"{path} has version {version}, newer than {VERSION}; upgrade fthw")
    return manifest


def _earlier_hashes(directory: Path) -> dict[str, str]:
    path = directory / MANIFEST
    if not path.exists():
        return {}
    return _read_manifest(directory)["sha256"] | {MANIFEST: _hash(path.read_bytes())}


def _vectors(design: Design) -> dict[str, Any]:
    """Seeded random samples with no fault, then with one in each bank of sites."""
    random, word = np.random.default_rng(0), design.network.input_word
    faults: list[list[Fault]] = [[]]
    for bank in design.sites.banks if design.fault_slots else ():
        site = design.sites[bank.first + int(random.integers(bank.size))]
        faults.append([Fault(str(site), FaultKind.FLIP)])
    samples = min(max(_BENCH_CYCLES // (design.latency * len(faults)), 1), 4)
    shape = (samples, design.network.sizes[0])
    jobs = [(random.integers(word.min, word.max + 1, shape), design.masks(f)) for f in faults]
    vectors = bench_vectors(design, design.ports, jobs)
    for case, listed, job in zip(vectors["cases"], faults, jobs, strict=True):
        case["faults"] = list(map(str, listed))
        codes, status, error = emulate(design, *job)
        beats = design.output_stream.pack(codes)
        case["expected"] = {"beats": beats, "status": status.tolist(), "error": int(error)}
    return vectors


def _json(value: Any, indent: int | None) -> bytes:
    return (json.dumps(value, indent=indent) + "\n").encode()


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
