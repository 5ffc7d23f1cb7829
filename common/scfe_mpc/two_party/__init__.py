"""The engine of two parties alone, secure against a curious peer that follows the protocol.

Each file builds on those before it:

    base_ot, softspoken, transfers      oblivious transfer (OT)
    carries, gilboa                     comparisons and a few products, from OT
    polynomials, noise, bfv             homomorphic encryption
    slots, packing, matrices            many products and matrix products, from that
    labels, protocols                   the engine's operations

Keys and OTs belong to one engine, which belongs to one job. None is stored. Every message is an array whose
size follows from public shapes, and apart from `open` it is a curve point, a ciphertext, a masked value or a
public seed.
"""
