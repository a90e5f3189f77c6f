"""The CPU target: explicit vector code, compiled by LLVM."""
