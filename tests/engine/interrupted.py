"""Runs a small job and dies at the n-th call of a function: OUT MODULE FUNCTION N."""

import importlib
import itertools
import os
import signal
import sys

import generated
import mstknn
from mstknn.engine import chunks
from mstknn.engine.graph import plan

BLOCK_NODES = 250


def job(out, seed=0, **options):
    options = {"markers": "score", "ops": "all", "device": "cpu", "progress": False} | options
    return mstknn.cluster(*generated.study(seed=seed), out=out, **options)


if __name__ == "__main__":
    out, module, name, fatal_call = sys.argv[1:]
    plan.MAX_BLOCK_NODES, chunks.CHUNK_BYTES = BLOCK_NODES, 4096
    *owners, name = name.split(".")
    owner = importlib.import_module(module)
    owner = getattr(owner, owners[0]) if owners else owner
    original, calls = getattr(owner, name), itertools.count(1)

    def dying(*arguments, **options):
        if next(calls) == int(fatal_call):
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **options)

    setattr(owner, name, dying)
    job(out)
