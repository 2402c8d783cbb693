fn main() -> std::process::ExitCode {
    rightsizer::main()
}
