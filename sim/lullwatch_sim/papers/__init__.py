"""The NN-AMS and CSIT papers: each one's closed forms, and a slot-by-slot simulation of it."""
