//! Small made-up crashes.

/// A nil dereference in `function`. Each name is a bug of its own.
pub fn nil_dereference(function: &str) -> String {
    nil_dereference_via(function, "serve")
}

/// The same bug, reached from `caller`.
pub fn nil_dereference_via(function: &str, caller: &str) -> String {
    format!(
        "panic: runtime error: invalid memory address or nil pointer dereference
[signal SIGSEGV: segmentation violation code=0x1 addr=0x18 pc=0x4a5b6c]

goroutine 1 [running]:
example.com/shop/cart.{function}(0xc000010000)
\t/src/shop/cart/{function}.go:42 +0x1d
example.com/shop/cart.Checkout(0xc000010000)
\t/src/shop/cart/cart.go:17 +0x25
example.com/shop/api.{caller}(0xc000010000)
\t/src/shop/api/api.go:88 +0x31
main.main()
\t/src/shop/main.go:12 +0x45
"
    )
}
