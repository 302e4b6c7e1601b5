"""The compiled modules: one per instruction set, and the bindings that choose among them."""
