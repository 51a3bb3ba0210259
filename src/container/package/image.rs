//! Saved container images: a tar file of layers, with Docker's `manifest.json` or the `index.json` of the OCI Image
//! Layout Specification.

use std::io;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::extent::Extent;
use super::header::{Kind, kept_name, normal_path, split_name};
use super::sequence::Volume;
use super::{corrupt, tar};
use crate::base::limits;
use crate::base::name::Name;
use crate::container::budget::SharedBudget;
use crate::container::link::joined;

pub(super) struct Image<'a> {
    pub(super) tag: Option<String>,
    /// From the bottom up.
    pub(super) layers: Vec<Volume<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerImage {
    repo_tags: Option<Vec<String>>,
    layers: Vec<String>,
}

/// An index or a manifest.
#[derive(Deserialize)]
struct OciDocument {
    manifests: Option<Vec<Descriptor>>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    #[serde(default)]
    media_type: String,
    digest: String,
}

impl Descriptor {
    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replacen(':', "/", 1))
    }
}

/// Whether a tar file starts as Docker, Podman, containerd, crane and the like start one. The manifest comes last.
pub(super) fn may_be_image(mut start: &[u8]) -> bool {
    let headers = std::iter::from_fn(|| tar::header(&mut start).ok()?);
    let is_an_images = |first: &str| {
        let digest = first.trim_start_matches("sha256:").split('.').next().unwrap_or_default();
        ["blobs", "index.json", "manifest.json", "oci-layout", "repositories"].contains(&first)
            || (digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    // `tar -cf image.tar FOLDER` puts the folder first, and its name before all others.
    let mut paths = headers.map(|header| header.path).filter(|path| !path.is_empty()).take(2);
    paths.any(|path| path.split('/').take(2).any(is_an_images))
}

/// None if it is another tar file after all.
pub(super) fn images<'a>(stored: Extent<'a>, budget: &SharedBudget) -> io::Result<Vec<Image<'a>>> {
    let layout = Layout::read(stored, budget)?;
    let listed = match layout.document::<Vec<DockerImage>>("manifest.json")? {
        Some(images) => images,
        None => layout.oci_images()?,
    };
    let image = |image: DockerImage| {
        let tag = image.repo_tags.iter().flatten().next().map(|tag| kept_name(tag.as_bytes()));
        let layers = image.layers.iter().map(|path| layout.layer(path)).collect::<io::Result<_>>()?;
        Ok(Image { tag, layers })
    };
    listed.into_iter().map(image).collect()
}

struct Layout<'a> {
    files: HashMap<String, Extent<'a>>,
    /// Docker stores a layer once, however often it is used.
    links: HashMap<String, String>,
    /// What all paths start with.
    root: String,
    budget: SharedBudget,
}

impl<'a> Layout<'a> {
    fn read(stored: Extent<'a>, budget: &SharedBudget) -> io::Result<Self> {
        let mut layout = Self {
            files: HashMap::default(),
            links: HashMap::default(),
            root: String::new(),
            budget: budget.clone(),
        };
        let mut members = Volume { stored, codec: None, is_cpio: false }.members(budget)?;
        while let Some(header) = members.next_header()? {
            match header.kind {
                Kind::File => layout.files.extend(members.extent().map(|extent| (header.path, extent))),
                Kind::HardLink(target) => layout.links.extend([(header.path, target)]),
                Kind::Symlink(target) => {
                    let target = joined(split_name(&header.path).0, &target);
                    layout.links.insert(header.path, target);
                }
                _ => {}
            }
        }
        let root = layout.files.keys().find_map(|path| path.strip_suffix("oci-layout"));
        layout.root =
            root.filter(|root| layout.files.keys().all(|path| path.starts_with(root))).unwrap_or("").into();
        Ok(layout)
    }

    fn file(&self, path: &str) -> Option<&Extent<'a>> {
        let path = normal_path(format!("{}{path}", self.root).as_bytes());
        self.files.get(self.links.get(&path).unwrap_or(&path))
    }

    fn document<T: DeserializeOwned>(&self, path: &str) -> io::Result<Option<T>> {
        let Some(file) = self.file(path).filter(|file| file.size() <= limits::IMAGE_MANIFEST_BYTES) else {
            return Ok(None);
        };
        self.budget.spend(file.size())?;
        Ok(serde_json::from_slice(&file.first(file.size())?).ok())
    }

    fn layer(&self, path: &str) -> io::Result<Volume<'a>> {
        self.budget.spend(limits::MEMBER_COST)?;
        let missing = || corrupt(format!("its layer {} is missing", Name::from(path).quoted()));
        Volume::new(self.file(path).ok_or_else(missing)?.clone(), false)
    }

    /// An index also names the platforms that were not pulled, and attestations, whose layers are no tar files.
    fn oci_images(&self) -> io::Result<Vec<DockerImage>> {
        let (mut images, mut pending, mut seen) =
            (Vec::new(), vec!["index.json".to_string()], HashSet::default());
        while let Some(path) = pending.pop() {
            let Some(OciDocument { manifests, layers }) = self.document(&path)? else { continue };
            let manifests = manifests.iter().flatten().rev().map(Descriptor::path);
            pending.extend(manifests.filter(|path| seen.insert(path.clone())));
            let layers = layers.iter().flatten().filter(|layer| layer.media_type.contains(".tar"));
            let layers: Vec<_> = layers.map(Descriptor::path).collect();
            images.extend((!layers.is_empty()).then_some(DockerImage { repo_tags: None, layers }));
        }
        Ok(images)
    }
}
