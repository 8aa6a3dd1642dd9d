"""Figures and self-contained HTML reports. They draw results and compute none."""
