"""The inner loops, in Python for Numba to compile. Call them through `spechist.native`.

Importing a module of this package imports Numba, which a warm start never needs.
"""
