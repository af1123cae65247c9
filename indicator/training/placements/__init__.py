"""What the placements other than `recommend` learn: similar items, baskets, titles and variants."""
