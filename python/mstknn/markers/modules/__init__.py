"""What a run's modules follow, and what they are made of.

links     each module's profile against each marker, with the screen's test
terms     each module's genes against gene sets, with one correction over all modules
analysis  both, with the values that figures show
"""
