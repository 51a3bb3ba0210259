//! Whether the dynamic loader takes the host's libraries that hold or serve device code.

mod loader;
mod rocm_libraries;

use foldhash::{HashMap, HashSet};
pub(crate) use rocm_libraries::{releases_with, rocm_stem};

use super::{Companion, Facts, Rocm, are_for_other_releases};
use crate::format::host_elf::HostElf;
use crate::report::{Finding, Subject};
use crate::rule::Topic;

impl Topic {
    pub(crate) const HOST_LIBRARIES: Self = Self(&[loader::RULES, rocm_libraries::RULES]);
}

/// What is kept of a dynamically linked ELF file.
#[derive(Clone, Debug)]
pub(crate) struct HostFacts {
    pub(crate) elf: HostElf,
    /// Why no glibc can map it.
    pub(crate) unmappable: Option<String>,
}

struct Host<'c> {
    subject: &'c Subject,
    name: &'c str,
    facts: &'c HostFacts,
}

impl<'c> Host<'c> {
    fn of(Companion { subject, name, facts }: &'c Companion) -> Option<Self> {
        if let Facts::Host(Some(facts)) = facts { Some(Self { subject, name, facts }) } else { None }
    }

    /// Those by which another file may ask for it.
    fn names(&self) -> impl Iterator<Item = &'c str> + use<'c> {
        [self.name].into_iter().chain(self.facts.elf.soname.as_deref())
    }

    fn folder(&self) -> Vec<&'c str> {
        let mut names = Vec::from_iter(self.subject.file_names());
        names.pop();
        names
    }

    /// Whether it is one of ROCm's libraries, or needs one.
    fn is_of_rocm(&self) -> bool {
        self.names()
            .chain(self.facts.elf.needed.iter().map(String::as_str))
            .any(|name| rocm_stem(name).is_some())
    }
}

/// The findings on the host files of one input. `found` has its objects, and what could not be opened.
pub(crate) fn check_hosts<'s>(
    found: impl Iterator<Item = &'s Subject>,
    companions: &[Companion],
    rocm: Option<Rocm>,
) -> Vec<(Subject, Finding)> {
    let hosts: Vec<_> = companions.iter().filter_map(Host::of).collect();
    if hosts.is_empty() {
        return Vec::new();
    }
    let with_code: HashSet<_> = found.map(Subject::library).collect();
    let holds_code = |host: &Host| with_code.contains(host.subject.library());
    let matters =
        with_their_needs(&hosts, hosts.iter().map(|it| holds_code(it) || it.is_of_rocm()).collect());
    let links = companions.iter().filter(|it| matches!(it.facts, Facts::Link(_)));
    let links = links.map(|link| &*link.name);
    // A library that the user left out is there all the same.
    let excluded = companions.iter().filter(|it| matches!(it.facts, Facts::Excluded));
    let excluded = Vec::from_iter(excluded.filter_map(|it| it.subject.file_names().last()));
    let shipped: HashSet<_> =
        hosts.iter().flat_map(Host::names).chain(links).chain(excluded.iter().copied()).collect();
    let places = Vec::from_iter(hosts.iter().map(|host| host.subject));
    let are_others = rocm.map_or(vec![false; hosts.len()], |rocm| are_for_other_releases(&places, rocm));

    let mut findings = Vec::new();
    for (_, host) in hosts.iter().enumerate().filter(|(index, _)| matters[*index] && !are_others[*index]) {
        let HostFacts { elf, unmappable } = host.facts;
        let segment = match unmappable {
            // The scan has reported it, with the code.
            Some(_) if holds_code(host) => None,
            Some(why) => Some(loader::unmappable(why)),
            None => loader::misaligned(elf),
        };
        let needed = elf.needed.iter().map(String::as_str).filter(|name| !shipped.contains(name));
        let unread = (!excluded.is_empty()).then(|| "it was not looked for in excluded folders".to_string());
        let mismatch = rocm.and_then(|rocm| rocm_libraries::of_other_release(needed, rocm));
        let may_find_it = elf.search_climbs().is_some_and(|up| up >= host.folder().len() || unread.is_some());
        let beside =
            may_find_it.then(|| "its search path may find that library outside what was checked".into());
        let mismatch =
            mismatch.map(|it| it.warning_if(may_find_it).with_notes(unread.into_iter().chain(beside)));
        let mut place = host.subject.whole_library();
        place.origin.is_host_file = true;
        let all = [segment, loader::executable_stack(elf), mismatch];
        findings.extend(all.into_iter().flatten().map(|finding| (place.clone(), finding)));
    }
    findings
}

/// Marks what the marked files need too, at any depth. Of several files with a name, only those beside the one that
/// asks are taken: the others may never be loaded.
fn with_their_needs(hosts: &[Host], mut marks: Vec<bool>) -> Vec<bool> {
    let folders = Vec::from_iter(hosts.iter().map(Host::folder));
    let (mut beside, mut anywhere) = (HashMap::<_, Vec<_>>::default(), HashMap::default());
    for (index, host) in hosts.iter().enumerate() {
        for name in host.names() {
            beside.entry((&folders[index], name)).or_default().push(index);
            let only = anywhere.entry(name).or_insert(Some(index));
            *only = only.filter(|only| *only == index);
        }
    }
    let mut pending = Vec::from_iter((0..hosts.len()).filter(|index| marks[*index]));
    while let Some(index) = pending.pop() {
        for name in hosts[index].facts.elf.needed.iter().map(String::as_str) {
            let near = beside.remove(&(&folders[index], name)).unwrap_or_default();
            let needed = near.into_iter().chain(anywhere.get(name).copied().flatten());
            pending.extend(needed.filter(|needed| !std::mem::replace(&mut marks[*needed], true)));
        }
    }
    marks
}
