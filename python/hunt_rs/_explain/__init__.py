"""Rules and decision paths, and the formatting that they share with the exports."""
