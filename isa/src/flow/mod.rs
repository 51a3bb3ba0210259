//! The control-flow graph of a function, and a solver for data-flow analyses over it.
