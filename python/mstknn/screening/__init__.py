"""Ranking every pair of rows against markers, and asking whether that is more than chance.

In the order in which a screen passes through them:

screen       the public call, and its result
job          all markers through the passes, in one family of tests
statistic    how strongly a node goes with a marker, given the design, and with its shuffles
passes       the pass over all nodes, for which `scorer` puts a statistic in the core's form
hits         a marker's ranked nodes and their table, with the sizes and directions of `effects`
describing   from those to the typed `result`
findings     that result in words; `page` and `figures` show it
"""
