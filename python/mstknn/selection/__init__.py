"""Feature-set signatures: the fewest rows that tell every case from every control most often.

`filtering` makes rows binary and drops those that say too little about the classes. `pairs` counts
how often a set of them covers each pair of samples, and `covering` finds the best set.
"""
