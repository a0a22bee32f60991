//! The program whose version is wanted.

#[derive(Clone, Copy, Default)]
pub struct Program<'a> {
    pub(super) project: &'a str,
    pub(super) patterns: &'a [String],
}

impl<'a> Program<'a> {
    /// `project` is a name such as `kubernetes/kops`; the crashes' own frames give further ones.
    /// `patterns` are an owner's regular expressions, whose first group is the version.
    pub fn new(project: &'a str, patterns: &'a [String]) -> Self {
        Self { project, patterns }
    }
}
