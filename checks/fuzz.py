"""Fuzz the parsers, guided by coverage. Anything but a result or an InputError is a fault.

So is a file that takes seconds or gigabytes. Each kind of fault leaves its file and traceback in
build/fuzz/TARGET/faults. The corpus beside that folder is kept, and the next run goes on from it.
"""

import argparse
import gc
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import sys
import traceback
from pathlib import Path
from types import FunctionType

import atheris

from building import ROOT
from fuzz_targets import TARGETS
from mstknn._support.messages import InputError

MAX_BYTES, MAX_CPU_SECONDS, MAX_MIB = 1 << 16, 3, 1024
WORDS = [
    *'\t\n\r,;| "#!-.=0\0²٣é\x0b\x1c\x85\xa0\u2028\ufeff',
    *("", "", "", "NA", "nan", "inf", "1e999", "-1", "1,5", "True", "9" * 20, '""', '"a\nb"'),
    *("id", "sample", "Total", "index", "///", "[", "{", "null"),
]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Change bytes, words, lines or a column. The first byte, which picks the reader, stays."""
    rng, content = random.Random(seed), data[1:]
    pattern = rng.choice([None, rb"([^\w.]|$)", rb"([\t\n,;])", rb"(?<=\n)"])
    if pattern is None:
        return data[:1] + atheris.Mutate(content, min(len(content) + 64, max_size - 1))
    parts = re.split(pattern, content)
    at, word = (
        rng.randrange(len(parts)),
        rng.choice([rng.choice(WORDS).encode(), rng.choice(parts)]),
    )
    action = rng.choices(["set", "add", "drop", "end", "column", "stretch"], [30, 20, 20, 5, 15, 1])
    match action[0]:
        case "set":
            parts[at] = word
        case "add":
            parts.insert(at, word)
        case "drop":
            del parts[at : at + rng.randint(1, 2)]
        case "end":
            del parts[at:]
        case "column":
            cell = rb"(?m)^((?:[^\t,;\n]*[\t,;]){%d})[^\t,;\n]*" % rng.randrange(4)
            parts[at:] = [re.sub(cell, lambda found: found[1] + word[:99], b"".join(parts[at:]))]
        case "stretch":
            size = 2000 if re.search(rb"[\t,;| ]", word) else 30_000  # pandas is slow by column.
            parts.insert(at, word * (rng.choice([500, size]) // max(len(word), 1)))
    return (data[:1] + b"".join(parts))[:max_size]


class TooSlow(BaseException):
    """No reader catches this."""


def interrupt(*_: object) -> None:
    raise TooSlow


def fuzz(target: str, seconds: int) -> None:
    """Run libFuzzer, which ends the process, in the target's folder."""
    files = list(TARGETS[target].items())

    def attempt(data: bytes) -> None:
        name, (read, _) = files[data[0] % len(files) if data else 0]
        Path(name).write_bytes(data[1:])
        try:
            signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
            read(Path(name))
        except InputError:
            pass
        except (Exception, TooSlow) as error:
            signal.setitimer(signal.ITIMER_PROF, 0)
            frames = traceback.extract_tb(error.__traceback__)
            last = [f for f in frames if "mstknn" in Path(f.filename).parts[-4:]][-1:] or frames
            place = f"{Path(last[-1].filename).stem}-{last[-1].lineno}"
            if not (kind := Path("faults", f"{type(error).__name__}-{place}")).exists():
                kind.mkdir()
                shutil.copy(name, kind)
                (kind / "traceback").write_text(traceback.format_exc(), errors="replace")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), sys.stderr.fileno())
    for number, (name, (read, seed)) in enumerate(files):
        content = seed.encode() if isinstance(seed, str) else seed
        Path(name).write_bytes(content)
        read(Path(name))  # A seed must be valid.
        Path("corpus", name).write_bytes(bytes([number]) + content)
    signal.signal(signal.SIGPROF, interrupt)
    options = {"max_total_time": seconds, "max_len": MAX_BYTES, "rss_limit_mb": MAX_MIB}
    options |= {"len_control": 0, "entropic_scale_per_exec_time": 1, "print_final_stats": 1}
    flags = [f"-{name}={value}" for name, value in options.items()]
    atheris.Setup(
        [target, "corpus", "-artifact_prefix=faults/", *flags], attempt, custom_mutator=mutate
    )
    atheris.Fuzz()


def passes(target: str, seconds: int) -> bool:
    folder = ROOT / "build" / "fuzz" / target
    shutil.rmtree(folder / "faults", ignore_errors=True)
    for name in "corpus", "faults":
        (folder / name).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    child = multiprocessing.get_context("fork").Process(target=fuzz, args=(target, seconds))
    child.start()
    child.join()
    spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    log = (folder / "log").read_text(errors="replace")
    runs = sum(map(int, re.findall(r"executed_units: (\d+)", log)))
    faults = sorted((folder / "faults").iterdir())
    if child.exitcode:
        faults.append(folder / "log")
    verdict = "FAILED" if faults else "passed"
    print(f"{target}: {verdict}, {runs:,} inputs in {spent:.0f} CPU seconds", flush=True)
    for fault in faults:
        print(f"  {fault.relative_to(ROOT)}", flush=True)
    return not faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default all: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=120, help="for each target (default: 120)")
    arguments = parser.parse_args()
    if set(arguments.targets) - set(TARGETS) or arguments.seconds < 1:
        parser.error(f"give at least a second, and targets among {', '.join(TARGETS)}")
    for item in gc.get_objects():  # Atheris's import hook cannot see into an editable install.
        if isinstance(item, FunctionType) and str(item.__module__).startswith("mstknn"):
            atheris.instrument_func(item)
    results = [passes(target, arguments.seconds) for target in arguments.targets or TARGETS]
    sys.exit(not all(results))
