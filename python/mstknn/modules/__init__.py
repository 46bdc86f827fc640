"""Modules: groups of nodes that follow one profile, as large as the data supports.

    vectors   generates any node's unit vector, and walks through all nodes but the markers
    space     measures how far the samples depend on each other, and evens out the dominant axes
    sampling  picks the rows and members that stand for all
    model     says which module a vector belongs to, if any
    groups    finds the modules of some thousands of vectors: a tree, its best cut, and refinement
    pairs     derives the modules of pairs from those of the rows
    finding   runs these, and assigns every node
    summary   describes the modules, in arrays for a store to keep
    parts     counts the rows in their pairs
    levels    merges or splits them to a given number
    stage     does all that within a budget, for `cluster` and `recut`
    table     shows them by name

docs/modules.md has the method. The loops over vectors are in cpp/modules.
"""
