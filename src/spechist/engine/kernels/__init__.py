"""The inner loops, in Python for Numba to compile. Call them through `spechist.engine.loader`.

Importing a module of this package imports Numba, which a warm start never needs.
"""
