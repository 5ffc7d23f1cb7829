"""The engine of two parties alone, secure against a curious peer that follows the protocol.

Comparisons and a few products come from `oblivious_transfer`. Many products, and those of matrices, come from
the homomorphic encryption in `lattice`. `engine_without_dealer` builds on both.

Keys and OTs belong to one engine, which belongs to one job. None is stored. Every message is an array whose
size follows from public shapes, and apart from `open` it is a curve point, a ciphertext, a masked value or a
public seed.
"""
