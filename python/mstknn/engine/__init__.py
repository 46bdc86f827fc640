"""The one pipeline: plan, order, search, assemble, forest, cut.

    nodes     numbers the base rows, markers and pairs, and generates any of them on demand
    graph     plans blocks that fit the memory budget, sorts the nodes into them, searches every
              pair of blocks on a back end, and assembles the lists in node order
    forest    spans the graph with a forest and cuts it, reading both in chunks
    store     keeps all that in one HDF5 file

`mstknn.clustering` runs the stages into a store, and reads one. A small run is the same pipeline
with one block. Python schedules and stores; the core computes.
"""
