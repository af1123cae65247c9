"""Where a recommender lives: a folder or SolrCloud."""
