"""The experiments of three papers, one command each. docs/papers.md discusses the results."""
