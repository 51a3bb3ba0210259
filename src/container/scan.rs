//! Walks the containers of a file, depth first, within the limits.

use std::collections::VecDeque;
use std::sync::Arc;

use super::blob::Blob;
use super::entry::{Damage, Entry, Label};
use super::format::Format;
use super::member::{Content, Member};
use super::{bundle, fat_binary, host};
use crate::limits;
use crate::report::{Finding, ObjectKind};
use crate::rule::Rule;

/// Finds every piece of device code in a file, whatever holds it.
///
/// ```
/// let file = std::fs::read("examples/saxpy.hsaco")?;
/// for entry in hsa_loader::scan(&file) {
///     let report = hsa_loader::Verifier::new().check_entry(&entry?);
///     assert!(report.is_ok(), "{report}");
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn scan(file: &[u8]) -> Scan<'_> {
    let allowance =
        (file.len() as u64).saturating_mul(limits::EXPANSION_FACTOR).saturating_add(limits::EXPANSION_GRACE);
    let place = Place { within: Arc::default(), label: None, depth: 0, allowance };
    let whole = Closed { container: Blob::Borrowed(file), content: Content::Stored(0..file.len()), place };
    Scan { pending: [Node::Closed(Box::new(whole))].into() }
}

/// The iterator that [`scan`] returns. It decompresses one container at a time, as it gets there.
pub struct Scan<'a> {
    pending: VecDeque<Node<'a>>,
}

enum Node<'a> {
    Closed(Box<Closed<'a>>),
    Found(Result<Entry<'a>, Damage>),
}

struct Closed<'a> {
    container: Blob<'a>,
    content: Content,
    place: Place,
}

#[derive(Clone)]
struct Place {
    within: Arc<[String]>,
    label: Option<Label>,
    depth: usize,
    /// The bytes that may yet be taken out of this content. Each container shares its own among its members,
    /// so the outcome does not depend on the order in which they are opened.
    allowance: u64,
}

impl Scan<'_> {
    /// Breaks the scan into parts that threads can take, which together yield the same in the same order.
    /// Fewer than two parts come back only when at most one entry is left.
    pub fn split(mut self) -> Vec<Self> {
        while self.pending.len() == 1 && self.open_first() {}
        self.pending.into_iter().map(|node| Self { pending: [node].into() }).collect()
    }

    /// Replaces the first node by what it holds, if it is a container.
    fn open_first(&mut self) -> bool {
        match self.pending.pop_front() {
            Some(Node::Closed(closed)) => {
                closed.open().into_iter().rev().for_each(|node| self.pending.push_front(node))
            }
            found => {
                found.into_iter().for_each(|node| self.pending.push_front(node));
                return false;
            }
        }
        true
    }
}

impl<'a> Iterator for Scan<'a> {
    type Item = Result<Entry<'a>, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.open_first() {}
        let Node::Found(found) = self.pending.pop_front()? else { return None };
        Some(found)
    }
}

impl std::fmt::Debug for Scan<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scan").finish_non_exhaustive()
    }
}

impl<'a> Closed<'a> {
    fn open(self) -> Vec<Node<'a>> {
        let Self { container, content, place } = self;
        match content {
            Content::Stored(range) => place.open_by_format(container.slice(range)),
            Content::Bundles(range) => place.open_with(container.slice(range), fat_binary::members),
            Content::Bundle(range, members) => place.open_with(container.slice(range), |_| members),
            Content::Damaged(finding) => vec![place.damage(finding)],
            Content::Compressed(compressed) => {
                let damage = |problem| {
                    place.damage(Finding::new(
                        Rule::CONTAINER_DAMAGED,
                        format!("the compressed data {problem}"),
                    ))
                };
                let expanded = match compressed.expand(&container) {
                    Ok(expanded) => Blob::from(expanded),
                    Err(problem) => return vec![damage(problem)],
                };
                let mut nodes = Vec::from_iter(compressed.checksum.mismatch(&expanded).map(damage));
                nodes.extend(match expanded.starts_with(bundle::MAGIC) {
                    true => place.open_with(expanded, |bytes| bundle::read(bytes).members),
                    false => place.open_by_format(expanded),
                });
                nodes
            }
        }
    }
}

impl Place {
    fn damage<'a>(&self, finding: Finding) -> Node<'a> {
        let target = self.label.as_ref().and_then(|label| label.target);
        Node::Found(Err(Damage::new(self.within.clone(), finding, target)))
    }

    fn open_by_format<'a>(&self, bytes: Blob<'a>) -> Vec<Node<'a>> {
        let kind = match Format::of(&bytes) {
            Format::Code(kind) => kind,
            Format::Bundles => return self.open_with(bytes, fat_binary::members),
            // HIP will hand the entry to ROCr whatever it holds.
            _ if self.label.is_some() => ObjectKind::CodeObject,
            Format::Host => return self.open_with(bytes, host::members),
            Format::Other => return Vec::new(),
        };
        vec![Node::Found(Ok(Entry { bytes, within: self.within.clone(), kind, label: self.label.clone() }))]
    }

    fn open_with<'a>(&self, container: Blob<'a>, read: impl FnOnce(&[u8]) -> Vec<Member>) -> Vec<Node<'a>> {
        if self.depth >= limits::CONTAINER_DEPTH {
            let message = format!("containers are nested more than {} deep", limits::CONTAINER_DEPTH);
            return vec![self.damage(Finding::new(Rule::LIMIT_EXCEEDED, message))];
        }
        let mut members = read(&container);
        refuse_overlap(&mut members, container.len());
        let mut spare = self.allowance;
        for member in &mut members {
            let size = member.content.size();
            match spare
                .checked_sub(size.saturating_add(limits::MEMBER_COST))
                .filter(|_| size <= limits::EXPANDED_BYTES)
            {
                Some(rest) => spare = rest,
                None => member.content = Content::Damaged(too_large(size, spare)),
            }
        }
        members.dedup_by(|a, b| [a, b].iter().all(|member| member.content.is_past_a_limit()));
        let granted = members.iter().map(|member| u128::from(member.content.size())).sum::<u128>().max(1);
        let close = |Member { step, label, content }| {
            let within = match step {
                Some(step) => self.within.iter().cloned().chain([step]).collect(),
                None => self.within.clone(),
            };
            let allowance = (u128::from(spare) * u128::from(content.size()) / granted) as u64;
            let place = Place { within, label, depth: self.depth + 1, allowance };
            Node::Closed(Box::new(Closed { container: container.clone(), content, place }))
        };
        members.into_iter().map(close).collect()
    }
}

/// Members that are not compressed may share bytes, but only so far.
fn refuse_overlap(members: &mut Vec<Member>, container_size: usize) {
    let stored = members.iter().filter(|member| !matches!(member.content, Content::Compressed(_)));
    if stored.map(|member| u128::from(member.content.size())).sum::<u128>()
        > container_size as u128 * limits::OVERLAP_FACTOR as u128
    {
        let message = format!(
            "the container's parts overlap, and add up to more than {} times its size",
            limits::OVERLAP_FACTOR
        );
        *members = vec![Member::unnamed(Content::Damaged(Finding::new(Rule::LIMIT_EXCEEDED, message)))];
    }
}

fn too_large(size: u64, spare: u64) -> Finding {
    let limit = if size > limits::EXPANDED_BYTES {
        format!("the limit is {}", limits::EXPANDED_BYTES)
    } else {
        format!("{spare} are left of the limit of {} times the input's size", limits::EXPANSION_FACTOR)
    };
    Finding::new(Rule::LIMIT_EXCEEDED, format!("this part expands to {size} bytes, and {limit}"))
}
