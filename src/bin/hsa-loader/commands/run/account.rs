//! What the command knows of the checks in the job, and what it says about them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process;

use hsa_loader::Unavailable;
use hsa_loader::validation::events::{Event, Message};

use super::procfs::{self, Process};
use super::watch::Watch;
use crate::escape::shown_path;

const PROCESSES_SHOWN: usize = 5;

#[derive(Default)]
pub struct Account {
    log: Option<File>,
    /// How often the layer has begun under each process id.
    began: HashMap<i32, usize>,
    ended: usize,
    /// What each process has left to be said if it ends without a word, and whether there is an error in that.
    unsettled: BTreeMap<i32, (Vec<String>, bool)>,
    /// The processes whose every dispatch may have passed the layer by. An id can be there twice.
    unwatched: Vec<i32>,
    /// Whether a process has said why it has no GPU.
    is_lack_explained: bool,
    pub has_error: bool,
    /// Whether code ran, or may yet run, that nothing has checked.
    pub is_incomplete: bool,
}

pub fn say(text: &str) {
    // There is nowhere left to report a failure to write this.
    let _ = io::stderr().write_all(format!("hsa-loader: {text}\n").as_bytes());
}

pub fn listed<'a>(processes: impl IntoIterator<Item = &'a Process>) -> String {
    let labels: Vec<_> = processes.into_iter().map(Process::label).collect();
    match labels.split_at_checked(PROCESSES_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ if labels.is_empty() => "processes that /proc does not show".into(),
        _ => labels.join(", "),
    }
}

impl Account {
    pub fn new(log: Option<File>) -> Self {
        Self { log, ..Self::default() }
    }

    pub fn hear(&mut self, sender: i32, message: Message) {
        match message {
            Message::Began => *self.began.entry(sender).or_default() += 1,
            Message::Error => self.has_error = true,
            Message::Unchecked => self.is_incomplete = true,
            Message::NoQueueSeen => self.unwatched.push(sender),
            Message::QueueSeen => {
                self.unwatched.iter().rposition(|pid| *pid == sender).map(|at| self.unwatched.remove(at));
            }
            Message::Log(line) => self.log(&line),
            Message::Unsettled { text, has_error } => _ = self.unsettled.insert(sender, (text, has_error)),
            Message::NoGpuExplained => self.is_lack_explained = true,
            Message::Ended => self.ended += 1,
        }
    }

    fn log(&mut self, line: &str) {
        if let Some(Err(error)) = self.log.as_mut().map(|log| log.write_all(format!("{line}\n").as_bytes())) {
            say(&format!("warning: cannot write the log: {error}"));
            self.log = None;
        }
    }

    pub fn not_checked(&mut self, what: &str, help: Option<&str>) {
        let event = Event::NotChecked { what };
        say(&format!("{event}{}", help.map(|help| format!("\n  help: {help}")).unwrap_or_default()));
        self.log(&event.to_json(process::id()));
    }

    /// Compares the runtimes that were seen with the layers that were heard.
    pub fn settle(&mut self, watch: &Watch, layer: &Path) {
        for (findings, has_error) in self.unsettled.values() {
            findings.iter().for_each(|finding| say(finding));
            self.has_error |= has_error;
        }
        let heard = |pid| self.began.get(pid).copied().unwrap_or(0);
        let unheard: Vec<_> =
            watch.runtimes.iter().flat_map(|(pid, seen)| seen.iter().skip(heard(pid))).collect();
        let is_unknown =
            |it: &&Process| !self.began.contains_key(&it.pid) && !watch.runtimes.contains_key(&it.pid);
        let closed: Vec<_> = watch.closed.values().filter(is_unknown).collect();
        let (began, layer) = (self.began.values().sum::<usize>(), shown_path(layer));
        if !unheard.is_empty() {
            self.is_incomplete = true;
            self.not_checked(
                &format!("everything in {}: a ROCm runtime ran there with no word from the layer", listed(unheard)),
                Some(&format!(
                    "keep HSA_TOOLS_LIB and HSA_LOADER_RUN in its environment, which `env -i` and sudo clear, and let \
                     its user read {layer}; or put `hsa-loader run` directly before that program"
                )),
            );
        } else if began == 0 && !self.is_lack_explained {
            let what = format!("everything: no ROCm runtime loaded the layer, {layer}");
            match Unavailable::diagnose() {
                Some(why) => self.not_checked(&format!("{what}; no GPU can be used here: {why}"), Some(why.help())),
                None => self.not_checked(
                    &what,
                    Some(
                        "the program may never have started ROCr, or may have handed its work to a server, as with \
                         ssh, docker or srun; `hsa-loader doctor PROGRAM` checks its libraries",
                    ),
                ),
            }
        }
        if let Some(pid) = self.unwatched.first() {
            let what = format!(
                "any dispatch in pid {pid}: it loaded code, and its ROCr can make queues that the layer does not see"
            );
            self.is_incomplete = true;
            self.not_checked(&what, Some("update hsa-loader"));
        }
        if !*procfs::IS_USABLE {
            self.is_incomplete |= began == 0;
            let help = "mount /proc for this process's namespace, as `unshare --mount-proc` does";
            self.not_checked(
                "whether a ROCm runtime ran with no layer: /proc does not show the job",
                Some(help),
            );
        }
        if !closed.is_empty() {
            self.not_checked(
                &format!("whether {} used ROCm: this user may not look into it", listed(closed)),
                None,
            );
        }
        if let cut_short @ 1.. = began.saturating_sub(self.ended) {
            say(&format!(
                "no summary from {cut_short} of the checked processes: still running, or cut short"
            ));
        }
    }
}
