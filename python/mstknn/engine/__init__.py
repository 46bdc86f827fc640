"""The one pipeline: plan, order, search, assemble, forest, cut.

    nodes     numbers the base rows, markers and pairs, and generates any of them on demand
    plan      chooses a block size that fits the memory budget, or refuses the run
    blocks    deals the live nodes into spatially coherent blocks
    search    has every block meet every other, on a back end, improving both blocks' lists
    assemble  puts the blocks' lists in node order
    forest    spans the graph and cuts the forest, reading both in chunks

`graph` runs the first five, `pipeline` runs them all into a `store`, and `run` reads one. A small
run is the same pipeline with one block. Python schedules and stores; the core computes.
"""
