from ._page import render as render, render_comparison as render_comparison
