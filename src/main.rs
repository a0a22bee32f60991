fn main() -> std::process::ExitCode {
    panicle::run()
}
