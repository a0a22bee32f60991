//! Points sqlx's macros at the committed `.sqlx/`, whatever the builder's environment says, so that
//! building needs no database. Only `.ci/check-queries` sets the variables that ask one.

fn main() {
    // `sqlx::migrate!` embeds this folder, and cargo would not notice a new file in it.
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=sqlx.toml");
    println!("cargo::rerun-if-env-changed=PANICLE_QUERY_DATABASE_URL");
    println!("cargo::rerun-if-env-changed=PANICLE_QUERY_DIR");
    let setting = |name| std::env::var(name).ok();
    match (
        setting("PANICLE_QUERY_DATABASE_URL"),
        setting("PANICLE_QUERY_DIR"),
    ) {
        (Some(url), Some(folder)) => {
            println!("cargo::rustc-env=SQLX_OFFLINE=false");
            println!("cargo::rustc-env=DATABASE_URL={url}");
            println!("cargo::rustc-env=SQLX_OFFLINE_DIR={folder}");
        }
        _ => {
            println!("cargo::rustc-env=SQLX_OFFLINE=true");
            println!("cargo::rustc-env=SQLX_OFFLINE_DIR=.sqlx");
        }
    }
}
