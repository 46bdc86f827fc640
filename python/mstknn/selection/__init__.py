"""Feature-set signatures: the fewest rows that tell every case from every control most often.

`filtering` makes rows binary and drops those that say little. `covering` finds the best set.
"""
