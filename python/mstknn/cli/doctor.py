"""`mstknn doctor`."""

import platform

import typer

import mstknn


def doctor() -> None:
    """Say which CPU kernel and GPUs will be used, and why, and check their answers."""
    from mstknn import _core
    from mstknn._support.resources import available_bytes, format_bytes, thread_count
    from mstknn.engine.graph.backends import choose_backends
    from mstknn.engine.graph.backends.choice import explain_devices
    from mstknn.engine.graph.backends.cpu import CpuBackend, chosen_kernel
    from mstknn.engine.graph.selfcheck import check_backend

    threads, kernels = thread_count(None), _core.kernels()
    why = "the fastest" if chosen_kernel() == kernels[0] else "MSTKNN_KERNEL's choice"
    print(
        f"mstknn  {mstknn.__version__} on Python {platform.python_version()}, {platform.machine()}"
    )
    print(f"CPU     {chosen_kernel()}, {why} of the kernels that it runs: {', '.join(kernels)}")
    print(f"Threads {threads}")
    print(f"Memory  {format_bytes(available_bytes())} available")
    for line in explain_devices():
        print(f"GPU     {line}")

    backends = [CpuBackend(threads, kernel) for kernel in kernels]
    failed = False
    for backend in [*backends, *(b for b in choose_backends("auto", threads) if b.needs_audit)]:
        try:
            check_backend(backend, threads)
            print(f"Check   {backend.description} agrees with brute force")
        except RuntimeError as error:
            print(f"Check   {backend.description} FAILED: {error}")
            failed = True
    raise typer.Exit(int(failed))
