"""Ranking every pair of rows against markers, and asking whether that is more than chance.

screen       the public call, and its result
job          all markers through the passes, in one family of tests
statistic    how strongly a node goes with a marker, given the design
passes       the pass over all nodes, with `checkpoints` from which a killed one goes on
testing      from the shuffles' maxima to p and q
nodes        a matrix's rows and pairs
hits         a marker's tables, with the sizes and directions of `effects`
describing   from those to the typed `result`
findings     that result in words; `page` and `figures` show it
"""
