"""The pages of a store: its modules, clusters, pairs and genes.

views  each of them as a report, with the tables and figures of `mstknn report`
search what a typed name stands for
app    their addresses
"""
