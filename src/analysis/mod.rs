//! Questions about a kernel's machine code, one a file.
