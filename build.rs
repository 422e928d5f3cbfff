//! Compiles the one C file, and names the shared library.

fn main() {
    println!("cargo:rerun-if-changed=src/ffi/printf.c");
    cc::Build::new().file("src/ffi/printf.c").warnings(true).compile("lop2_printf");
    println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,liblop2.so.0");
}
