//! The command that installs something from this system's packages.

use std::path::Path;

use nix::unistd::geteuid;

use super::archive::PINNED_MAJOR;

#[derive(Clone, Copy)]
enum Manager {
    Apk,
    Apt,
    Brew,
    Dnf,
    Pacman,
    Zypper,
}

/// Installs PostgreSQL's server, in the given major version or else the system's own.
pub fn install_postgres(major: Option<u32>) -> String {
    let version = |separator: &str| major.map_or(String::new(), |n| format!("{separator}{n}"));
    let manager = Manager::of_this_system();
    manager.install(&match manager {
        Manager::Apk => format!("postgresql{}", version("")),
        Manager::Apt => format!("postgresql{}", version("-")),
        Manager::Brew => format!("postgresql@{}", major.unwrap_or(PINNED_MAJOR)),
        Manager::Dnf | Manager::Zypper => format!("postgresql{}-server", version("")),
        // Arch packages only the newest major version and the one before it.
        Manager::Pacman if major.is_some() => "postgresql postgresql-old-upgrade".to_owned(),
        Manager::Pacman => "postgresql".to_owned(),
    })
}

pub fn install_time_zones() -> String {
    match Manager::of_this_system() {
        Manager::Zypper => Manager::Zypper.install("timezone"),
        manager => manager.install("tzdata"),
    }
}

impl Manager {
    fn of_this_system() -> Self {
        if cfg!(target_os = "macos") {
            return Self::Brew;
        }
        let programs = [
            ("/usr/bin/dnf", Self::Dnf),
            ("/usr/bin/zypper", Self::Zypper),
            ("/sbin/apk", Self::Apk),
            ("/usr/bin/pacman", Self::Pacman),
        ];
        let found = programs
            .into_iter()
            .find(|(path, _)| Path::new(path).exists());
        found.map_or(Self::Apt, |(_, manager)| manager)
    }

    fn install(self, package: &str) -> String {
        let sudo = if geteuid().is_root() { "" } else { "sudo " };
        match self {
            Self::Apk => format!("{sudo}apk add {package}"),
            Self::Apt => format!("{sudo}apt-get install {package}"),
            Self::Brew => format!("brew install {package}"),
            Self::Dnf => format!("{sudo}dnf install {package}"),
            Self::Pacman => format!("{sudo}pacman -S {package}"),
            Self::Zypper => format!("{sudo}zypper install {package}"),
        }
    }
}
