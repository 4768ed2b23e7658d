"""`vgb generate` as a whole command, start-up included, with its kernels compiled before.

It makes `bench_noise` beside `vgf generate`, both with two workers and both writing npz, g2o and json files. Then it
compares one worker with two on 900 graphs of `train`, reruns a finished build of 5,000 small graphs, and reads the
coordinator's peak memory while 14 graphs of 100 and of 5,000 cameras are made.
"""

import json
import os
import shutil
import subprocess
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from timing.harness import print_header, print_row
from vgb_gen.dataset.design import load_config


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float  # with its workers
    peak_bytes: int  # of the command's own process
    total_bytes: int  # the peak with its workers


def start(program: str, *arguments: object) -> subprocess.Popen[bytes]:
    path = shutil.which(program, path=sysconfig.get_path("scripts")) or program
    return subprocess.Popen([path, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def measure(program: str, *arguments: object) -> Usage:
    """Run `vgb` or `vgf`, which must succeed."""
    began, cpu_before, peak, total = time.perf_counter(), sum(os.times()[2:4]), 0, 0
    with start(program, *arguments) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                command = psutil.Process(process.pid)
                held = [each.memory_info().rss for each in (command, *command.children())]
                peak, total = max(peak, held[0]), max(total, sum(held))
            time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.perf_counter() - began, sum(os.times()[2:4]) - cpu_before, peak, total)


def config_file(folder: Path, splits: dict[str, Any], **generation: bool) -> Path:
    path = folder / "config.yaml"
    path.write_text(json.dumps({"generation": generation, "splits": splits}))
    return path


def generate(config: Path | str, out: Path, *flags: object, program: str = "vgb") -> Usage:
    """Into a fresh folder."""
    shutil.rmtree(out, ignore_errors=True)
    return measure(program, "generate", "--config", config, "--out", out, *flags)


def run() -> None:
    with TemporaryDirectory() as temporary:
        folder, out = Path(temporary), Path(temporary, "out")
        generate("smoke", out)
        _beside_the_peer(folder, out)

        print_header("workers", "seconds for 900 graphs", "speed-up")
        flags = ("--splits", "train", "--limit", 900, "--workers")
        one, two = (generate("full", out, *flags, workers).seconds for workers in (1, 2))
        print_row(1, one, 1.0)
        print_row(2, two, one / two)

        sampler = {"n_nodes": {"min": 10, "max": 20}, "families": ["orbit", "dome"], "noise_model_twoview_prob": 0}
        config = config_file(folder, {"train": {"kind": "wild", "count": 5000, "sampler": sampler}})
        generate(config, out)
        print_header("rerun of 5,000 finished graphs", "seconds", "CPU seconds")
        print_row("", *measure("vgb", "generate", "--config", config, "--out", out)[:2])

        print_header("cameras a graph", "MB written", "coordinator's peak MB")
        for n_nodes in (100, 5000):
            usage = generate(
                config_file(folder, {"s": {"kind": "grid", "seeds": 2, "params": {"n_nodes": n_nodes}}}), out
            )
            print_row(n_nodes, folder_bytes(out) / 1e6, usage.peak_bytes / 1e6)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _beside_the_peer(folder: Path, out: Path) -> None:
    split = load_config("full").plans("bench_noise").recipe["spec"]
    config = config_file(folder, {"bench_noise": split}, write_json=True)
    peer = generate(config, out, "--workers", 2, program="vgf")
    print_header("bench_noise, 147 graphs", "seconds", "CPU seconds", "times faster", "by CPU time")
    print_row("vgf", *peer[:2], 1.0, 1.0)
    for name, flags in (("vgb, the same files", ["--no-parquet"]), ("vgb, with Parquet shards too", [])):
        ours = generate(config, out, "--workers", 2, *flags)
        print_row(name, *ours[:2], peer.seconds / ours.seconds, peer.cpu_seconds / ours.cpu_seconds)
