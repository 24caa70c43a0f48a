//! What a rule's patterns capture.

/// The named groups that a pattern may have.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fields {
    pub(crate) subject: Option<String>,
    pub(crate) found: Option<String>,
    pub(crate) required: Option<String>,
    pub(crate) message: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) detail: Option<String>,
    pub(crate) code: Option<String>,
    pub(crate) owner: Option<String>,
    pub(crate) owner_version: Option<String>,
    pub(crate) command: Option<String>,
}

impl Fields {
    /// A group's name may end in digits, since one expression cannot use a name twice.
    pub(super) fn slot(&mut self, group: &str) -> Option<&mut Option<String>> {
        Some(match group.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "subject" => &mut self.subject,
            "found" => &mut self.found,
            "required" => &mut self.required,
            "message" => &mut self.message,
            "file" => &mut self.file,
            "detail" => &mut self.detail,
            "code" => &mut self.code,
            "owner" => &mut self.owner,
            "owner_version" => &mut self.owner_version,
            "command" => &mut self.command,
            _ => return None,
        })
    }
}
