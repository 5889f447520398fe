"""Edits a fitted tree, and shows the candidate splits at its nodes.

rows       pairs a tree with labeled rows: recounts it, and encodes the rows of one node
subtrees   `split_node` and `grow_node`
ranking    `rank_splits`
trace      the steps of `trace_fit`
"""
