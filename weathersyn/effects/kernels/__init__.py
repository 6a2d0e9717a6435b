"""The compiled loops behind the effects. An effect imports them on first use, so that reading a recipe loads no numba.

The loops keep to a few rules:
- Python allocates and numba only fills in, so that slicing a row costs no reference counting.
- Inner loops count from 0 over slices. Any other index might be negative, and that test stops vectorisation.
- numba widens every integer to 64 bits. The casts back let LLVM put 16 or 32 values in a register.
- Arithmetic is integer, or IEEE + - * / and square root without fastmath, which every CPU rounds alike.
"""
