"""numba kernels: arrays in, arrays out. Serial and GIL-free, so a thread pool can run them."""
