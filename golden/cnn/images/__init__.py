"""Chua-Yang templates on images: the bit-exact model, and what it is judged against."""
