"""The text that boards already print: Edge Impulse, Arduino plotter, Teleplot and NanoEdge."""
