//! Takes the user's and the machine's names out of a document that is meant for a bug report.

use std::{env, fs};

use serde_json::Value;

/// The keys whose values are our own words, which programs compare.
const FIXED: [&str; 8] = ["area", "container", "kind", "processor", "rule", "severity", "status", "target"];

/// To hide one of these would spoil ROCm's paths, and so give it away.
const COMMON: &str =
    "amd amdgpu docker gpu hip home hsa lib linux local localhost opt python rocm root ubuntu user usr";

/// Whether it could tell who or where the user is. A number would be found in every version.
fn is_telling(name: &str) -> bool {
    name.contains(char::is_alphabetic) && !COMMON.split(' ').any(|common| common.eq_ignore_ascii_case(name))
}

/// Each private word, with what stands in for it. The longest comes first.
pub(super) struct PrivateNames(Vec<(String, &'static str)>);

impl PrivateNames {
    pub(super) fn of_this_process() -> Self {
        let home = env::home_dir().filter(|it| it.parent().is_some());
        let homes = home
            .iter()
            .flat_map(|home| [Some(home.components().collect()), fs::canonicalize(home).ok()])
            .flatten();
        let users = ["USER", "LOGNAME", "SUDO_USER"].into_iter().flat_map(env::var);
        let owner = home.as_ref().and_then(|home| Some(home.file_name()?.to_string_lossy().into()));
        let hosts = fs::read_to_string("/proc/sys/kernel/hostname").into_iter().chain(env::var("HOSTNAME"));
        let hosts = hosts
            .flat_map(|name| [name.trim().into(), name.trim().split('.').next().unwrap_or_default().into()]);
        let names = (homes.map(|home| (home.to_string_lossy().into(), "~")))
            .chain(users.chain(owner).map(|name| (name, "$USER")))
            .chain(hosts.map(|name| (name, "$HOSTNAME")));
        Self::new(names)
    }

    fn new(names: impl Iterator<Item = (String, &'static str)>) -> Self {
        let mut names = Vec::from_iter(names.filter(|(name, _)| is_telling(name)));
        names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        Self(names)
    }

    pub(super) fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hidden(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(members) => {
                members
                    .iter_mut()
                    .filter(|(key, _)| !FIXED.contains(&key.as_str()))
                    .for_each(|(_, it)| self.hide_in(it));
            }
            _ => {}
        }
    }

    /// Only whole words go, so that a user `run` leaves `runtime` alone.
    fn hidden(&self, text: &str) -> String {
        let (mut result, mut rest, mut last) = (String::new(), text, ' ');
        while let Some(next) = rest.chars().next() {
            let found = self.private_start(rest, &result).filter(|_| !last.is_alphanumeric());
            let (length, shown) = found.unwrap_or((next.len_utf8(), &rest[..next.len_utf8()]));
            result += shown;
            (rest, last) = (&rest[length..], next);
        }
        result
    }

    fn private_start(&self, text: &str, before: &str) -> Option<(usize, &'static str)> {
        let is_word = |name: &str| {
            let Some((start, rest)) = text.split_at_checked(name.len()) else { return false };
            // One or two letters are a name only as a whole step of a path.
            let is_name = name.len() > 2 || before.ends_with('/');
            is_name && start.eq_ignore_ascii_case(name) && !rest.starts_with(char::is_alphanumeric)
        };
        let own = self.0.iter().find(|(name, _)| is_word(name)).map(|(name, shown)| (name.len(), *shown));
        // Another user's folder, or under WSL the user's own on Windows, whose name may have spaces.
        let length = if before.ends_with("/Users/") {
            text.find(['/', '`', '\'', ',', ':', ';'])
        } else if before.ends_with("/home/") {
            text.find(|it: char| it.is_whitespace() || "/`',:;".contains(it))
        } else {
            Some(0)
        };
        Some((length.unwrap_or(text.len()), "$USER")).filter(|it| it.0 > 0).or(own)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn whole_words_and_home_folders_go_and_our_own_words_stay() {
        let names = [
            ("/home/run", "~"),
            ("run", "$USER"),
            ("rocm", "$USER"),
            ("node", "$HOSTNAME"),
            ("0", "$HOSTNAME"),
        ];
        let notes = [
            "/home/run/runtime.so.0 and /home/run2/x on node",
            "/opt/rocm /data/RUN-env /mnt/c/Users/Zoë Doe/x",
        ];
        let mut value = json!({"rule": "render-node-missing", "notes": notes});
        PrivateNames::new(names.into_iter().map(|(name, shown)| (name.into(), shown))).hide_in(&mut value);
        let notes = [
            "~/runtime.so.0 and /home/$USER/x on $HOSTNAME",
            "/opt/rocm /data/$USER-env /mnt/c/Users/$USER/x",
        ];
        assert_eq!(value, json!({"rule": "render-node-missing", "notes": notes}));
    }
}
