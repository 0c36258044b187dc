"""Figures of a network's training, scores and inner workings, and the page that holds them."""
