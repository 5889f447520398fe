"""A tree as SVG, HTML or Graphviz DOT."""
