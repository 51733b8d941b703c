"""Charts on Matplotlib axes, each written once for `plot`, the notebook and the page.

A chart draws and labels its data. Spines, grid and legend are left to the owner of the axes.
"""
