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

/// A fault deep inside one library, reached from the application in `module`.
pub fn library_fault(module: &str, version: &str) -> String {
    let library = format!("/go/pkg/mod/example.org/zipper@{version}");
    format!(
        "panic: runtime error: index out of range [7] with length 7

goroutine 1 [running]:
example.org/zipper.(*window).slide(0xc000010000)
\t{library}/window.go:91 +0x1d
example.org/zipper.(*decoder).readBlock(0xc000010000)
\t{library}/decoder.go:210 +0x25
example.org/zipper.(*decoder).fill(0xc000010000)
\t{library}/decoder.go:140 +0x25
example.org/zipper.(*Reader).Read(0xc000010000)
\t{library}/reader.go:55 +0x31
{module}/archive.Unpack(0xc000010000)
\t/src/app/archive/unpack.go:30 +0x31
main.main()
\t/src/app/main.go:12 +0x45
"
    )
}

/// The function of [`nil_dereference`] failing in another way: related, but not the same.
pub fn index_fault(function: &str) -> String {
    let stack = nil_dereference(function);
    let (_, stack) = stack.split_once("\n\n").unwrap();
    format!("panic: runtime error: index out of range [3] with length 0\n\n{stack}")
}

/// The bug of [`nil_dereference`] as net/http logs it, after a line's `prefix`.
pub fn recovered(function: &str, prefix: &str, goroutine: usize) -> String {
    format!(
        "{prefix}http: panic serving 192.0.2.1:{}: runtime error: invalid memory address or nil pointer dereference
goroutine {goroutine} [running]:
net/http.(*conn).serve.func1()
\t/usr/local/go/src/net/http/server.go:1907 +0xbd
panic({{0x7a23e0?, 0xb596d0?}})
\t/usr/local/go/src/runtime/panic.go:860 +0x13a
example.com/shop/cart.{function}(0xc000010000)
\t/src/shop/cart/{function}.go:42 +0x1d
example.com/shop/cart.Checkout(0xc000010000)
\t/src/shop/cart/cart.go:17 +0x25
net/http.(*conn).serve(0xc000020000, {{0x849bf8, 0xc000030000}})
\t/usr/local/go/src/net/http/server.go:2073 +0x650
created by net/http.(*Server).Serve in goroutine 1
\t/usr/local/go/src/net/http/server.go:3464 +0x485
",
        40_000 + goroutine
    )
}
