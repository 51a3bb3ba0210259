//! Saved container images: a tar file or a folder of layers, with Docker's `manifest.json` or the `index.json` of the OCI Image
//! Layout Specification.

use std::io;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::extent::Extent;
use super::header::{Kind, kept_name, normal_path};
use super::sequence::{self, Volume};
use super::{corrupt, tar};
use crate::base::limits;
use crate::base::name::Name;
use crate::container::budget::{SharedBudget, budget_for};
use crate::container::format::START_BYTES;
use crate::container::link::{joined, split_name};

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

impl OciDocument {
    /// An attestation's layers are no tar files.
    fn image(&self, path: impl Fn(&Descriptor) -> String) -> Option<DockerImage> {
        let layers = self.layers.iter().flatten().filter(|layer| layer.media_type.contains(".tar"));
        let layers: Vec<_> = layers.map(path).collect();
        (!layers.is_empty()).then_some(DockerImage { repo_tags: None, layers })
    }
}

impl Descriptor {
    /// Its name where `skopeo copy` has written to `dir:`.
    fn bare_digest(&self) -> String {
        self.digest.rsplit(':').next().unwrap_or_default().into()
    }

    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replacen(':', "/", 1))
    }
}

fn is_an_images(first_name: &str) -> bool {
    let digest = first_name.trim_start_matches("sha256:").split('.').next().unwrap_or_default();
    ["blobs", "index.json", "manifest.json", "oci-layout", "repositories"].contains(&first_name)
        || (digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Whether a tar file starts as Docker, Podman, containerd, crane and the like start one. The manifest comes last.
pub(super) fn may_be_image(mut start: &[u8]) -> bool {
    let headers = std::iter::from_fn(|| tar::header(&mut start).ok()?);
    // `tar -cf image.tar FOLDER` puts the folder first, and its name before all others.
    let mut paths = headers.map(|header| header.path).filter(|path| !path.is_empty()).take(2);
    paths.any(|path| path.split('/').take(2).any(is_an_images))
}

/// The images, and the paths that they are read from. None if it is another tar file after all.
pub(super) fn images<'a>(
    stored: Extent<'a>,
    budget: &SharedBudget,
) -> io::Result<(Vec<Image<'a>>, HashSet<String>)> {
    let layout = Layout::read(stored, budget)?;
    let listed = layout.listed()?;
    let paths = stored_at(&listed).map(|path| normal_path(format!("{}{path}", layout.root).as_bytes()));
    let paths = paths.flat_map(|path| [layout.links.get(&path).cloned(), Some(path)]).flatten().collect();
    Ok((layout.images(listed)?, paths))
}

/// Among the blobs are also the layers of images that are no longer listed.
fn stored_at(images: &[DockerImage]) -> impl Iterator<Item = &str> {
    let layers = images.iter().flat_map(|image| &image.layers);
    layers.map(|path| if path.starts_with("blobs/") { "blobs" } else { path })
}

/// Whether an image has its layers at such paths.
pub(super) fn is_layers_path(path: &str) -> bool {
    let is_digest = |name: &str| name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let (folder, name) = split_name(path);
    (is_digest(name) && folder.ends_with("blobs/sha256"))
        || (name == "layer.tar" && is_digest(split_name(folder).1))
}

/// The images that a folder holds, and the files and folders in it that are their layers.
pub(super) fn in_folder(folder: &Path) -> io::Result<(Vec<Image<'static>>, Vec<PathBuf>)> {
    let layout = Layout { folder: Some(folder.into()), ..Layout::new(&SharedBudget::new(budget_for(0))) };
    // Other programs have a `manifest.json` too. If one cannot be read, that is said when its turn comes.
    let mut listed = match layout.listed() {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => return Err(error),
        listed => listed.unwrap_or_default(),
    };
    let is_layer = |path: &String| path.split('/').next().is_some_and(is_an_images);
    listed.retain(|image| !image.layers.is_empty() && image.layers.iter().all(is_layer));
    let layers = stored_at(&listed).map(|path| folder.join(path)).collect();
    Ok((layout.images(listed)?, layers))
}

struct Layout<'a> {
    /// Where the files are, unless they are in a tar file.
    folder: Option<PathBuf>,
    files: HashMap<String, Extent<'a>>,
    /// Docker stores a layer once, however often it is used.
    links: HashMap<String, String>,
    /// What all paths start with.
    root: String,
    budget: SharedBudget,
}

impl<'a> Layout<'a> {
    fn new(budget: &SharedBudget) -> Self {
        let (files, links, root) = Default::default();
        Self { folder: None, files, links, root, budget: budget.clone() }
    }

    fn read(stored: Extent<'a>, budget: &SharedBudget) -> io::Result<Self> {
        let mut layout = Self::new(budget);
        let mut members = Volume { stored, codec: None, layout: sequence::Layout::Tar }.members(budget)?;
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
        let root = layout.files.keys().filter_map(|path| {
            ["oci-layout", "manifest.json"].iter().find_map(|name| path.strip_suffix(name))
        });
        let root = root.min_by_key(|root| root.len());
        layout.root =
            root.filter(|root| layout.files.keys().all(|path| path.starts_with(root))).unwrap_or("").into();
        Ok(layout)
    }

    fn file(&self, path: &str) -> Option<Extent<'a>> {
        let path = normal_path(format!("{}{path}", self.root).as_bytes());
        match &self.folder {
            Some(_) if path.split(std::path::is_separator).any(|name| name == "..") => None,
            Some(folder) => Extent::of_path(&folder.join(path)),
            None => self.files.get(self.links.get(&path).unwrap_or(&path)).cloned(),
        }
    }

    fn listed(&self) -> io::Result<Vec<DockerImage>> {
        if self.file("manifest.json").is_some() {
            if let Some(images) = self.document("manifest.json")? {
                return Ok(images);
            }
            let manifest = self.document::<OciDocument>("manifest.json")?;
            if let Some(image) = manifest.and_then(|manifest| manifest.image(Descriptor::bare_digest)) {
                return Ok(vec![image]);
            }
        }
        self.oci_images()
    }

    fn images(&self, listed: Vec<DockerImage>) -> io::Result<Vec<Image<'a>>> {
        let image = |image: DockerImage| {
            let tag = image.repo_tags.iter().flatten().next().map(|tag| kept_name(tag.as_bytes()));
            let layers = image.layers.iter().map(|path| self.layer(path)).collect::<io::Result<_>>()?;
            Ok(Image { tag, layers })
        };
        listed.into_iter().map(image).collect()
    }

    fn document<T: DeserializeOwned>(&self, path: &str) -> io::Result<Option<T>> {
        let Some(file) = self.file(path) else { return Ok(None) };
        if file.size() > limits::IMAGE_MANIFEST_BYTES {
            // Read as they lie, an image's layers would show what it has deleted.
            let start = file.first(START_BYTES)?;
            let is_an_images = [&b"\"Layers\""[..], b"\"RepoTags\"", b"\"schemaVersion\""]
                .iter()
                .any(|key| memchr::memmem::find(&start, key).is_some())
                && (self.folder.is_none() || self.file("oci-layout").or(self.file("repositories")).is_some());
            let message = format!("its manifest is past the limit of {} bytes", limits::IMAGE_MANIFEST_BYTES);
            return if is_an_images {
                Err(io::Error::new(io::ErrorKind::FileTooLarge, message))
            } else {
                Ok(None)
            };
        }
        self.budget.spend(file.size())?;
        Ok(serde_json::from_slice(&file.first(file.size())?).ok())
    }

    fn layer(&self, path: &str) -> io::Result<Volume<'a>> {
        self.budget.spend(limits::MEMBER_COST)?;
        let missing = || corrupt(format!("its layer {} is missing", Name::from(path).quoted()));
        Volume::new(self.file(path).ok_or_else(missing)?, sequence::Layout::Tar)
    }

    /// An index also names the platforms that were not pulled.
    fn oci_images(&self) -> io::Result<Vec<DockerImage>> {
        let (mut images, mut pending, mut seen) =
            (Vec::new(), vec!["index.json".to_string()], HashSet::default());
        while let Some(path) = pending.pop() {
            let Some(document) = self.document::<OciDocument>(&path)? else { continue };
            let manifests = document.manifests.iter().flatten().rev().map(Descriptor::path);
            pending.extend(manifests.filter(|path| seen.insert(path.clone())));
            images.extend(document.image(Descriptor::path));
        }
        Ok(images)
    }
}
