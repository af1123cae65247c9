"""A request -> hits: one pipeline for the client, `batch`, the evaluator and the ranker's fit."""
