"""The shapes of A2A's objects. Each dialect converts only to and from the hub.

Reading is shared (`reading`), because real peers mix shapes. A dialect's module adds what cannot be
told from a shape, and does its own writing.
"""
