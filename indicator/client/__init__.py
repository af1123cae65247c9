"""The methods of `Recommender`, by what they work on."""
